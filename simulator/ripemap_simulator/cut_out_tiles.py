"""Cut tiles of leaves and fruit out of real labelled pictures, for `--textures`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from ripemap_common.errors import RipemapError
from ripemap_schemas.fruit_scale import BOX_PER_FRUIT
from ripemap_simulator.arrays import Floats, Pixels
from ripemap_simulator.tiles import TILE_PX, Tiles, leaf_outline, stack_tiles

# The most pictures that are read from each data set.
MOST_PICTURES = 250
# How many random spots of each picture are tried for a patch of foliage.
FOLIAGE_TRIES = 6
LabelledPictures = Sequence[tuple[Path, Sequence[tuple[float, float, float, float]]]]
"""One data set's files, each with its boxes: centre x, y, width and height, as shares of it."""


def cut_out_tiles(
    folder: Path, data_sets: Iterable[LabelledPictures], random: np.random.Generator
) -> Tiles:
    """Cut leaves and fruit out of the data sets.

    Ripe fruit comes from the reddest data set, and unripe from the next. So the truth is what the
    sets are known to hold, and is no measure of a single fruit's colour. If there is only one set,
    its redder half is called ripe. `folder` is where the sets came from, for the message if they
    are of no use.
    """
    cuttings = [cut for pictures in data_sets if (cut := _cuttings_of(pictures, random))[0]]
    cuttings.sort(key=lambda cut: -np.mean([_redness(tile) for tile in cut[0]]))
    foliage = [patch for _, patches in cuttings[:2] for patch in patches]
    if not foliage or len(cuttings[0][0]) < 2:
        raise RipemapError(f"{folder}: holds no YOLO data set with boxed fruit among leaves")
    if len(cuttings) > 1:
        ripe, unripe = cuttings[0][0], cuttings[1][0]
    else:
        fruit = sorted(cuttings[0][0], key=_redness, reverse=True)
        ripe, unripe = fruit[: len(fruit) // 2], fruit[len(fruit) // 2 :]
    leaves = [np.dstack([patch, leaf_outline()]) for patch in foliage]
    return stack_tiles(leaves, unripe, ripe, random, photographed=True)


def _cuttings_of(
    pictures: LabelledPictures, random: np.random.Generator
) -> tuple[list[Pixels], list[Pixels]]:
    """Give the fruit and the patches of foliage of one data set."""
    fruit: list[Pixels] = []
    foliage: list[Pixels] = []
    for path, shares in [entry for entry in pictures if entry[1]][:MOST_PICTURES]:
        try:
            pixels = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        except OSError as error:
            raise RipemapError(f"{path}: not a readable picture ({error})") from error
        boxes = np.array(shares) * (pixels.shape[1::-1] * 2)
        circles = np.column_stack([boxes[:, :2], boxes[:, 2:].sum(axis=1) / 4])
        for n, circle in enumerate(circles):
            others = np.delete(circles, n, axis=0)
            if (tile := _cut(pixels, circle[:2], circle[2] / BOX_PER_FRUIT, others)) is not None:
                fruit.append(tile)
        for centre in random.uniform(0, pixels.shape[1::-1], (FOLIAGE_TRIES, 2)):
            tile = _cut(pixels, centre, np.median(circles[:, 2]), circles)
            if tile is not None and _is_plain_foliage(tile):
                foliage.append(tile)
    return fruit, foliage


def _cut(pixels: Pixels, centre: Floats, reach: float, avoided: Floats) -> Pixels | None:
    """Cut out the square around a circle of radius `reach`, at the size of a tile.

    Gives None if it would leave the picture or touch a circle (x, y, radius) in `avoided`.
    """
    half = round(reach)
    left, top = np.round(centre).astype(int) - half
    square = pixels[max(top, 0) : top + 2 * half, max(left, 0) : left + 2 * half]
    touches = np.linalg.norm(avoided[:, :2] - centre, axis=1) < reach + avoided[:, 2]
    if half < 4 or square.shape[:2] != (2 * half, 2 * half) or touches.any():
        return None
    return cv2.resize(square, (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)


def _is_plain_foliage(tile: Pixels) -> bool:
    """Say whether a tile is free of sky and of red fruit.

    The labels leave out the fruit on trees behind, so avoiding the boxes is not enough.
    """
    red, green, blue = tile.reshape(-1, 3).T.astype(float)
    return bool(
        (blue > 0.95 * green + 5).mean() + (blue > 230).mean() < 0.06
        and (red > 1.3 * green + 15).mean() < 0.002
    )


def _redness(tile: Pixels) -> float:
    edge = len(tile) * 3 // 8
    red, green = tile[edge:-edge, edge:-edge, :2].mean(axis=(0, 1))
    return (red - green) / (red + green + 1)
