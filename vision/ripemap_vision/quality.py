"""Tell whether blur or exposure has spoilt a photo for counting fruit.

The limits here are judgements.
"""

import cv2
import numpy as np

from ripemap_schemas.examined import Flaw
from ripemap_vision.decoding import DecodedImage

# Sharpness is sampled in a square grid of tiles.
TILES_ACROSS = 6
TILE_PX = 96
# Detail is compared at half of this many fruit widths, and at five times that.
STEP_PER_FRUIT = 0.2
# A smooth ramp has a sharpness of 0.2, and a sharp edge 0.45.
LEAST_SHARPNESS = 0.265
# A tile whose coarse detail is under this many grey levels is too plain to show blur.
LEAST_CONTRAST = 4.0
# A photo is spoilt if over `MOST_LOST_SHARE` of it is darker, or brighter, than these levels.
DARK, BRIGHT = 28, 250
MOST_LOST_SHARE = 0.75
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def sharpness(picture: DecodedImage, fruit_px: float) -> float:
    """Measure sharpness at the scale of a fruit, as the ratio of fine detail to coarse detail.

    Each tile counts by its worst direction, which catches motion blur, and the picture by its
    better tiles. A picture that is too small or too plain to judge gives 1.
    """
    scale = min(1.0, 0.5 ** np.floor(np.log2(max(fruit_px * STEP_PER_FRUIT / 2, 1))))
    pixels = picture.scaled(scale)
    step = max(1, round(fruit_px * scale * STEP_PER_FRUIT / 2))
    tops, lefts = (
        np.linspace(0, max(side - TILE_PX, 0), TILES_ACROSS).astype(int)
        for side in pixels.shape[:2]
    )
    tiles = np.stack(
        [pixels[top : top + TILE_PX, left : left + TILE_PX, 1] for top in tops for left in lefts]
    )
    tiles = tiles.astype(np.float32)

    def change(direction: tuple[int, int], distance: int) -> np.ndarray:
        moved = np.roll(tiles, np.multiply(direction, distance), (1, 2))
        return np.sqrt(np.square(moved - tiles)[:, distance:, distance:-distance].mean(axis=(1, 2)))

    if min(tiles.shape[1:]) <= 12 * step:
        return 1.0
    fine, coarse = (np.array([change(way, n * step) for way in DIRECTIONS]) for n in (1, 5))
    textured = coarse.min(axis=0) > LEAST_CONTRAST
    if textured.sum() < TILES_ACROSS:
        return 1.0
    return float(np.quantile((fine[:, textured] / coarse[:, textured]).min(axis=0), 0.8))


def flaw_of(picture: DecodedImage, fruit_px: float) -> Flaw | None:
    """Name what spoils a photo whose fruit is `fruit_px` wide, or give None if nothing does."""
    brightness = cv2.cvtColor(picture.scaled(1 / 8), cv2.COLOR_RGB2GRAY)
    if (brightness < DARK).mean() > MOST_LOST_SHARE:
        return "too dark"
    if (brightness > BRIGHT).mean() > MOST_LOST_SHARE:
        return "too bright"
    return "blurred" if sharpness(picture, fruit_px) < LEAST_SHARPNESS else None
