"""Augment pictures taken from the ground into training crops that look taken from the air.

The ranges and chances here are judgements: there were no labelled drone photos to tune them on.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from ripemap_vision.training.data_sets.box_data import BoxedPicture

Pixels = NDArray[np.uint8]
CROP_PX = 128
# Pictures are scaled so that their usual box has a width in this range.
FRUIT_PX_RANGE = (13.0, 32.0)
# The share of crops that show only fruit-free ground.
BARE_GROUND_SHARE = 0.08
RAMP = np.arange(256, dtype=np.float32) / 255


class CropMaker:
    """A source of random, augmented training crops from some labelled pictures."""

    def __init__(self, pictures: Sequence[BoxedPicture]) -> None:
        names = sorted({picture.data_set for picture in pictures} - {""})
        self._sets = [[p for p in pictures if p.data_set == name] for name in names]
        self._ground = [picture.pixels for picture in pictures if not picture.data_set]
        # A small set is drawn more often than its size alone would give.
        shares = np.sqrt([len(pictures) for pictures in self._sets])
        self._shares = shares / shares.sum()

    def crop(self, random: np.random.Generator) -> tuple[Pixels, NDArray[np.float32]]:
        """Make one crop, and give its pixels and its fruit as rows of (x, y, radius)."""
        if not self._sets or (self._ground and random.random() < BARE_GROUND_SHARE):
            pixels, fruit = self._bare_ground(random), np.empty((0, 3), np.float32)
        else:
            pictures = self._sets[random.choice(len(self._sets), p=self._shares)]
            pixels, fruit = self._crop_picture(pictures[random.choice(len(pictures))], random)
        for augment, chance in AUGMENTATIONS:
            if random.random() < chance:
                pixels = augment(pixels, random)
        return pixels, fruit

    def _bare_ground(self, random: np.random.Generator) -> Pixels:
        """Make a crop with no fruit: a patch of a ground photo, or plain grey."""
        if not self._ground or random.random() < 0.1:
            return np.full((CROP_PX, CROP_PX, 3), 128, np.uint8)
        photo = self._ground[random.choice(len(self._ground))]
        side = min(int(CROP_PX * random.uniform(0.6, 1.8)), *photo.shape[:2])
        corners = random.integers(0, np.subtract(photo.shape[:2], side - 1), (3, 2))
        patches = [photo[top : top + side, left : left + side] for top, left in corners]
        # Stones, roofs and bushes teach more than plain grass.
        patch = max(patches, key=lambda patch: patch[::8, ::8].std(axis=(0, 1)).sum())
        return _resize(np.rot90(patch, random.choice(4)), CROP_PX, CROP_PX)

    def _crop_picture(
        self, picture: BoxedPicture, random: np.random.Generator
    ) -> tuple[Pixels, NDArray[np.float32]]:
        """Cut a randomly scaled, turned and mirrored crop, with ground where the picture ends."""
        low, high = FRUIT_PX_RANGE
        scale = random.triangular(low, (low + high) / 2, high) / picture.usual_fruit_px
        size = np.array(picture.pixels.shape[1::-1], np.float64)
        fruit = picture.fruit
        margin = np.minimum(size / 2, 0.35 * CROP_PX / scale)
        centre = random.uniform(margin, size - margin)
        if len(fruit) and random.random() < 0.5:
            near_fruit = fruit[random.integers(len(fruit)), :2] + random.uniform(-1, 1, 2) * margin
            centre = np.clip(near_fruit, margin, size - margin)
        reach = 0.75 * CROP_PX / scale
        start = np.maximum(centre - reach, 0).astype(int)
        end = np.minimum(centre + reach, size).astype(int)
        width, height = np.maximum(np.round((end - start) * scale), 1).astype(int)
        window = _resize(picture.pixels[start[1] : end[1], start[0] : end[0]], width, height)
        zoom = (width, height) / (end - start)

        angle = random.uniform(0, 2 * np.pi) if random.random() < 0.45 else 0.0
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn[0] *= random.choice((-1, 1))
        shift = np.round(CROP_PX / 2 - turn @ ((centre - start) * zoom))
        # OpenCV puts whole coordinates at pixel centres; Ripemap puts them at corners.
        matrix = np.column_stack([turn, shift + turn @ (0.5, 0.5) - 0.5])
        pixels = self._bare_ground(random)
        cv2.warpAffine(
            window, matrix, (CROP_PX, CROP_PX), pixels, borderMode=cv2.BORDER_TRANSPARENT
        )
        centres = ((fruit[:, :2] - start) * zoom) @ turn.T + shift
        near = (np.abs(centres - CROP_PX / 2) < CROP_PX / 2 + 8).all(axis=1)
        return pixels, np.column_stack([centres, fruit[:, 2] * scale])[near].astype(np.float32)


def _resize(pixels: Pixels, width: int, height: int) -> Pixels:
    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(pixels), (width, height), interpolation=method)


def _yellow_skin(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Turn red towards yellow, as on a yellow variety."""
    red, green, blue = cv2.split(pixels)
    green = cv2.addWeighted(green, 1, cv2.subtract(red, green), random.uniform(0.4, 1.0), 0)
    return cv2.merge([red, green, blue])


def _saturation(pixels: Pixels, random: np.random.Generator) -> Pixels:
    keep = random.uniform(0.55, 1.4)
    mix = keep * np.eye(3) + (1 - keep) / 3 + random.normal(0, 0.025, (3, 3))
    return cv2.transform(pixels, mix)


def _exposure(pixels: Pixels, random: np.random.Generator) -> Pixels:
    gains = np.exp(random.normal(-0.05, 0.2) + random.normal(0, 0.05, 3))
    haze = random.uniform(-0.08, 0.1)
    curve = haze + (1 - haze) * RAMP[:, None] ** np.exp(random.normal(0.05, 0.22)) * gains
    return cv2.LUT(pixels, np.clip(curve * 255, 0, 255).astype(np.uint8)[:, None])


def _hard_shadows(pixels: Pixels, random: np.random.Generator) -> Pixels:
    blobs = random.normal(size=(random.integers(3, 12),) * 2).astype(np.float32)
    field = cv2.resize(blobs, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    light = np.clip(0.9 + 2 * field, random.uniform(0.35, 0.7), random.uniform(1.0, 1.3))
    return cv2.multiply(pixels, cv2.merge([light.astype(np.float32)] * 3), dtype=cv2.CV_8U)


def _hail_net(pixels: Pixels, random: np.random.Generator) -> Pixels:
    net, pitch = pixels.copy(), random.integers(3, 9)
    net[::pitch] = net[:, ::pitch] = random.choice((20, 130, 240))
    cover = random.uniform(0.2, 0.5)
    return cv2.addWeighted(net, cover, pixels, 1 - cover, 0)


def _motion_blur(pixels: Pixels, random: np.random.Generator) -> Pixels:
    dx, dy = random.integers(-2, 3, 2).tolist()
    kernel = cv2.line(np.zeros((5, 5), np.float32), (2 - dx, 2 - dy), (2 + dx, 2 + dy), (1.0,))
    return cv2.filter2D(pixels, -1, kernel / kernel.sum())


def _greater_height(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Lose detail as a photo from higher up does, by shrinking, compressing and enlarging."""
    side = int(CROP_PX * random.uniform(0.45, 0.85))
    small = _jpeg(_resize(pixels, side, side), random)
    return cv2.resize(small, (CROP_PX, CROP_PX), interpolation=cv2.INTER_CUBIC)


def _noise(pixels: Pixels, random: np.random.Generator) -> Pixels:
    grain = random.standard_normal(pixels.shape, np.float32) * np.float32(random.uniform(2, 8))
    return cv2.add(pixels, grain, dtype=cv2.CV_8U)


def _jpeg(pixels: Pixels, random: np.random.Generator) -> Pixels:
    quality = int(random.integers(60, 96))
    return simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420"))


# Each augmentation with its chance, in the order that they are applied.
AUGMENTATIONS = (
    (_yellow_skin, 0.08),
    (_saturation, 0.6),
    (_hard_shadows, 0.2),
    (_exposure, 0.75),
    (_hail_net, 0.03),
    (_motion_blur, 0.12),
    (_noise, 0.1),
    (_greater_height, 0.25),
    (_jpeg, 0.15),
)
