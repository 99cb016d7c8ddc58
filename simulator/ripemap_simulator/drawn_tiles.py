"""Draw tiles of leaves and apple skin from scratch, so that the simulator needs no data."""

import numpy as np

from ripemap_simulator.arrays import Pixels
from ripemap_simulator.tiles import TILE_PX, Tiles, grey_tile, leaf_outline, mottle, stack_tiles

TILES_OF_A_KIND = 24


def draw_tiles(random: np.random.Generator) -> Tiles:
    """Draw grey tiles of leaves and of skin, which take their colours from each shape's tint."""
    leaves = [_leaf(random) for _ in range(TILES_OF_A_KIND)]
    unripe, ripe = (
        [_skin(streaks, random) for _ in range(TILES_OF_A_KIND)] for streaks in (0.02, 0.06)
    )
    return stack_tiles(leaves, unripe, ripe, random)


def _leaf(random: np.random.Generator) -> Pixels:
    """Draw a mottled leaf with a pale midrib."""
    brightness = 1 + 0.07 * mottle((4, 6), random)
    brightness[TILE_PX // 2 - 1 : TILE_PX // 2 + 1] *= 1.2
    return np.dstack([grey_tile(brightness), leaf_outline()])


def _skin(streaks: float, random: np.random.Generator) -> Pixels:
    """Draw streaked skin, which may show the dark hollow of the stalk."""
    brightness = 1 + streaks * mottle((3, 12), random)
    hollow = random.uniform((-6, 6), (14, TILE_PX - 6))[:, None, None]
    distance2 = ((np.indices(brightness.shape) - hollow) ** 2).sum(axis=0)
    return grey_tile(brightness * (1 - 0.45 * np.exp(-distance2 / 9)))
