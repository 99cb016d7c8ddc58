"""Tiles: the small square pictures that cover leaves, fruit, wood and tape."""

from typing import NamedTuple

import cv2
import numpy as np

from ripemap_simulator.arrays import Pixels

TILE_PX = 32
# A tile's colour is multiplied by its shape's tint. This value of it leaves the tint unchanged.
NEUTRAL = 128
PLAIN_TILE, BARK_TILE = 0, 1


class Tiles(NamedTuple):
    """A scene's tiles, and which of them are leaves, unripe fruit and ripe fruit."""

    pixels: Pixels
    """(N, size, size, 4) of RGB, with a fourth channel that is 0 where a tile is transparent."""
    leaves: range
    unripe: range
    ripe: range
    photographed: bool
    """Whether leaves and fruit bring their own colours, so that they take no tint."""


def leaf_outline() -> Pixels:
    """Give the mask of a leaf that runs from its stalk at the left to its point at the right."""
    across, along = (np.indices((TILE_PX, TILE_PX)) + 0.5) / (TILE_PX / 2) - 1
    return (np.abs(across) < (1 - along**2) ** 0.7 * (1 - 0.22 * along)).astype(np.uint8)


def mottle(cells: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Give a tile of smooth noise, with `cells` bumps down it and across it."""
    return cv2.resize(random.normal(0, 1, cells), (TILE_PX, TILE_PX), interpolation=cv2.INTER_CUBIC)


def grey_tile(brightness: np.ndarray) -> Pixels:
    """Give the RGB tile that multiplies a tint by `brightness`."""
    return np.clip(NEUTRAL * np.dstack([brightness] * 3), 0, 255).astype(np.uint8)


def stack_tiles(
    leaves: list[Pixels],
    unripe: list[Pixels],
    ripe: list[Pixels],
    random: np.random.Generator,
    photographed: bool = False,
) -> Tiles:
    """Join the tiles of leaves, which have masks, with those of fruit, bark and plain surfaces."""
    plain, bark = np.ones((TILE_PX, TILE_PX)), 1 + 0.13 * mottle((5, 9), random)
    opaque = [grey_tile(plain), grey_tile(bark), *unripe, *ripe]
    pixels = np.array([*(np.dstack([tile, plain]) for tile in opaque), *leaves], np.uint8)
    first_ripe = len(opaque) - len(ripe)
    return Tiles(
        pixels,
        leaves=range(len(opaque), len(pixels)),
        unripe=range(BARK_TILE + 1, first_ripe),
        ripe=range(first_ripe, len(opaque)),
        photographed=photographed,
    )
