"""Cut sprites of leaves and fruit out of real labelled pictures, for `--textures`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ripemap_common.errors import RipemapError
from ripemap_schemas.fruit_scale import BOX_PER_FRUIT
from ripemap_simulator.orchard import FRUIT_RADIUS_M, Floats, Fruit
from ripemap_simulator.sprites import LEAF_CLUMP_M, Sprite, SpriteSet

# The most pictures that are read from each data set.
MOST_PICTURES = 250
# A fruit's sprite is this many times as wide as its box, so it brings the leaves around it.
FRUIT_MARGIN = 1.45
# How many random spots of each picture are tried for a clump of leaves.
CLUMP_TRIES = 6
LabelledPictures = Sequence[tuple[Path, Sequence[tuple[float, float, float, float]]]]
"""One data set's files, each with its boxes: centre x, y, width and height, as shares of it."""


def cut_out_sprites(
    folder: Path, data_sets: Iterable[LabelledPictures], fruit: Fruit, random: np.random.Generator
) -> SpriteSet:
    """Cut leaves and fruit out of the data sets, and choose a sprite for each of `fruit`.

    Ripe fruit comes from the reddest data set, and unripe from the next. So the truth is what the
    sets are known to hold, and is no measure of a single fruit's colour. If there is only one set,
    its redder half is called ripe. `folder` is where the sets came from, for the message if they
    are of no use.
    """
    cuttings = [cut for pictures in data_sets if (cut := _sprites_of(pictures, random))[0]]
    cuttings.sort(key=lambda cut: -np.mean([_redness(sprite) for sprite in cut[0]]))
    leaves = [clump for _, clumps in cuttings[:2] for clump in clumps]
    if not leaves or len(cuttings[0][0]) < 2:
        raise RipemapError(f"{folder}: holds no YOLO data set with boxed fruit among leaves")
    if len(cuttings) > 1:
        sprites, ripe = cuttings[0][0] + cuttings[1][0], len(cuttings[0][0])
    else:
        sprites, ripe = sorted(cuttings[0][0], key=_redness, reverse=True), len(cuttings[0][0]) // 2
    chosen = random.integers(
        np.where(fruit.ripe, 0, ripe), np.where(fruit.ripe, ripe, len(sprites))
    )
    return SpriteSet(leaves, sprites, chosen, FRUIT_MARGIN * BOX_PER_FRUIT)


def _sprites_of(
    pictures: LabelledPictures, random: np.random.Generator
) -> tuple[list[Sprite], list[Sprite]]:
    """Give the fruit sprites and the leaf sprites of one data set."""
    fruit: list[Sprite] = []
    clumps: list[Sprite] = []
    for path, shares in [entry for entry in pictures if entry[1]][:MOST_PICTURES]:
        try:
            pixels = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        except OSError as error:
            raise RipemapError(f"{path}: not a readable picture ({error})") from error
        boxes = np.array(shares) * (pixels.shape[1::-1] * 2)
        radii = boxes[:, 2:].sum(axis=1) / 4
        for n, box in enumerate(boxes):
            others = np.delete(np.column_stack([boxes[:, :2], 0.5 * radii]), n, axis=0)
            if (
                sprite := _cut_disc(pixels, box[:2], radii[n] * FRUIT_MARGIN, others, 0.03, random)
            ) is not None:
                fruit.append(sprite)
        reach = np.median(radii) / BOX_PER_FRUIT * LEAF_CLUMP_M / (2 * FRUIT_RADIUS_M)
        for centre in random.uniform(0, pixels.shape[1::-1], (CLUMP_TRIES, 2)):
            sprite = _cut_disc(
                pixels, centre, reach, np.column_stack([boxes[:, :2], radii]), 0.12, random
            )
            if sprite is not None and _is_plain_foliage(sprite):
                clumps.append(sprite)
    return fruit, clumps


def _cut_disc(
    pixels: NDArray[np.uint8],
    centre: Floats,
    reach: float,
    avoided: Floats,
    ragged: float,
    random: np.random.Generator,
) -> Sprite | None:
    """Cut out a disc with a ragged rim, of radius `reach`.

    Gives None if it would leave the picture or touch a circle (x, y, radius) in `avoided`.
    """
    half = round(reach)
    left, top = np.round(centre).astype(int) - half
    square = pixels[max(top, 0) : top + 2 * half, max(left, 0) : left + 2 * half]
    touches = np.linalg.norm(avoided[:, :2] - centre, axis=1) < reach + avoided[:, 2]
    if half < 4 or square.shape[:2] != (2 * half, 2 * half) or touches.any():
        return None
    rim = (
        half
        * (1 - np.abs(random.normal(0, ragged * 1.5, 40)))
        * np.exp(2j * np.pi * np.arange(40) / 40)
    )
    mask = np.zeros(square.shape[:2], np.uint8)
    cv2.fillPoly(mask, [(half + np.column_stack([rim.real, rim.imag])).astype(np.int32)], (255,))
    return np.dstack([square, mask])


def _is_plain_foliage(sprite: Sprite) -> bool:
    """Say whether a sprite is free of sky and of red fruit.

    The labels leave out the fruit on trees behind, so avoiding the boxes is not enough.
    """
    red, green, blue = sprite[sprite[..., 3] > 0][:, :3].T.astype(float)
    return bool(
        (blue > 0.95 * green + 5).mean() + (blue > 230).mean() < 0.06
        and (red > 1.3 * green + 15).mean() < 0.002
    )


def _redness(sprite: Sprite) -> float:
    edge = len(sprite) * 3 // 8
    red, green = sprite[edge:-edge, edge:-edge, :2].mean(axis=(0, 1))
    return (red - green) / (red + green + 1)
