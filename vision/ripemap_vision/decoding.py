"""Decode a picture once, upright, at the smallest scale that the job needs."""

import io
import math
import re

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, ImageStat

from ripemap_common.errors import BadPhotoError, damage_as
from ripemap_schemas.photo import PhotoTags
from ripemap_schemas.tags.raw import RawTags
from ripemap_schemas.tags.reading import JPEG_START, check_pixel_count, read_orientation, read_tags

Pixels = NDArray[np.uint8]
# A JPEG with more stray bytes than this between its parts is taken to be damaged. A judgement.
MOST_STRAY_BYTES = 1024
# A transparent picture whose mean level is above this would not show on white.
NEAR_WHITE = 200
OTHER_FORMATS = ("PNG", "WEBP", "BMP", "GIF", "TIFF")
# EXIF orientation to (swap the axes, then cv2.flip's code).
UPRIGHT = {2: (0, 1), 3: (0, -1), 4: (0, 0), 5: (1, None), 6: (1, 1), 7: (1, -1), 8: (1, 0)}

# Ripemap checks sizes against its own limit, and Spark already runs one worker a core.
Image.MAX_IMAGE_PIXELS = None
cv2.setNumThreads(1)


class DecodedImage:
    """A picture that is decoded on first use, and keeps its pixels for every later step.

    It keeps an image pyramid, each level half the size of the last. `width` and `height` are those
    of the upright original, whatever scale is decoded. A damaged picture raises `BadPhotoError`.
    """

    def __init__(self, data: bytes, tags: PhotoTags | None = None) -> None:
        """Read the picture's size and orientation, from `tags` if the caller already has them."""
        self._data = data
        self._pyramid: list[Pixels] = []
        if self._data.startswith(JPEG_START) or not data:
            tags = tags or read_tags(io.BytesIO(data))
            self.width, self.height, self._orientation = tags.width, tags.height, tags.orientation
            self._encoded_size = self.width, self.height
            return
        with damage_as("not a picture"):
            image = Image.open(io.BytesIO(data), formats=OTHER_FORMATS)
        check_pixel_count(*image.size)
        self._orientation = read_orientation(RawTags(image))
        self.width, self.height = image.size[::-1] if self._orientation > 4 else image.size
        self._encoded_size = self.width, self.height

    @classmethod
    def of_shrunk_copy(cls, shrunk: bytes, original: PhotoTags) -> "DecodedImage":
        """Open a shrunk copy of a photo, so that results come out in the original's pixels."""
        check_pixel_count(original.width, original.height)
        picture = cls(shrunk, read_tags(io.BytesIO(shrunk)))
        picture.width, picture.height = original.width, original.height
        picture._orientation = original.orientation
        picture._encoded_size = (
            picture._encoded_size[::-1] if original.orientation > 4 else picture._encoded_size
        )
        return picture

    @classmethod
    def of_pixels(cls, pixels: Pixels) -> "DecodedImage":
        """Wrap upright RGB pixels that are already decoded."""
        picture = cls.__new__(cls)
        picture._data, picture._pyramid = b"", [pixels]
        picture.height, picture.width = pixels.shape[:2]
        picture._encoded_size = picture.width, picture.height
        return picture

    def decode(self, scale: float) -> Pixels:
        """Give the upright RGB pixels at `scale` or finer.

        Ask for the finest scale first, as a finer one later means decoding again.
        """
        # libjpeg's fast paths are its halvings.
        factor = 2 ** min(
            3, max(0, math.floor(-math.log2(scale * self.width / self._encoded_size[0])))
        )
        if self._pyramid and self._pyramid[0].shape[1] * factor >= self._encoded_size[0]:
            return self._pyramid[0]
        stored = self._decode_jpeg(factor) if self._data.startswith(JPEG_START) else None
        pixels = self._decode_with_pillow() if stored is None else stored
        swap, flip = UPRIGHT.get(self._orientation, (0, None))
        pixels = cv2.transpose(pixels) if swap else pixels
        self._pyramid = [pixels if flip is None else cv2.flip(pixels, flip)]
        return self._pyramid[0]

    def at_least(self, width: int, height: int) -> Pixels:
        """Give the smallest level of the pyramid that has this size, or else the largest."""
        self.decode(max(width / self.width, height / self.height))
        while (last := self._pyramid[-1]).shape[1] >= 2 * width and last.shape[0] >= 2 * height:
            even = last[: last.shape[0] // 2 * 2, : last.shape[1] // 2 * 2]
            self._pyramid.append(
                cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            )
        large_enough = [p for p in self._pyramid if p.shape[1] >= width and p.shape[0] >= height]
        return large_enough[-1] if large_enough else self._pyramid[0]

    def resized(self, width: int, height: int) -> Pixels:
        """Give the picture at exactly this size, as RGB of shape (height, width, 3)."""
        return resize(self.at_least(width, height), width, height)

    def size_at(self, scale: float) -> tuple[int, int]:
        """Give the picture's width and height at `scale` times the original's size."""
        return max(1, int(self.width * scale)), max(1, int(self.height * scale))

    def scaled(self, scale: float) -> Pixels:
        """Give the picture as RGB, at `scale` times the original's size."""
        return self.resized(*self.size_at(scale))

    def _decode_jpeg(self, factor: int) -> Pixels | None:
        """Decode at 1 / `factor` of the size with libjpeg-turbo, or give None to try Pillow."""
        stored = self._encoded_size[::-1] if self._orientation > 4 else self._encoded_size
        width, height = (math.ceil(side / factor) for side in stored)
        try:
            return simplejpeg.decode_jpeg(self._data, min_width=width, min_height=height)
        except ValueError as error:
            if "memory" in str(error).lower():
                raise MemoryError(str(error)) from error
            if "premature end" in str(error).lower():
                raise BadPhotoError("cut off: the picture's data ends early") from error
            stray = re.search(r"(\d+) extraneous bytes", str(error))
            if "Corrupt" in str(error) and (not stray or int(stray[1]) > MOST_STRAY_BYTES):
                raise BadPhotoError(f"damaged: {error}") from error
            # Many cameras bend the standard in ways that only Pillow lets pass.
            return None

    def _decode_with_pillow(self) -> Pixels:
        with damage_as("cut off or damaged: {}"):
            image: Image.Image = Image.open(io.BytesIO(self._data))
            if image.format == "TIFF":
                self._orientation = 1  # Pillow turns this one format upright itself.
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = _on_background(image.convert("RGBA"))
            return np.array(image.convert("RGB"))


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize some pixels, by averaging if they shrink and by cubic interpolation if they grow."""
    if pixels.shape[:2] == (height, width):
        return pixels
    shrinks = pixels.shape[1] >= width and pixels.shape[0] >= height
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


def _on_background(image: Image.Image) -> Image.Image:
    """Lay a transparent picture on white, or on black if what is drawn is itself near white."""
    drawn = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    colour = "black" if drawn.count[0] and drawn.mean[0] > NEAR_WHITE else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image)
