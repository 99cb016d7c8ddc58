"""Tell by its pixels that a picture's colours are not those that an eye would see."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ripemap_schemas.photo import PictureKind
from ripemap_vision.decoding import DecodedImage, Pixels
from ripemap_vision.features import feature_scale

Colours = NDArray[np.float32]
SAMPLES_ACROSS = 32
# The limits were set on ten near-infrared photos of farmland, two thermal pictures and simulated
# index maps, against about 3,700 ordinary photos and tiles of orchards, also with colour casts.
LEAST_CONTRAST = 8.0
MOST_GREY_CHROMA = 2
LEAST_INFRARED_SHARE, LEAST_RED_SHARE = 0.9, 0.06
MOST_PALETTE_GAP, LEAST_PALETTE_SHARE, LEAST_PALETTE_SPAN = 36.0, 0.75, 0.25
PALETTE_STEPS = 64
OPENCV_PALETTES = ("JET", "TURBO", "HSV", "RAINBOW", "INFERNO", "PLASMA", "VIRIDIS")
# Vegetation indices run from red through yellow to green, in pure colours or in map colours.
INDEX_PALETTES = (
    ((255, 0, 0), (255, 255, 0), (0, 255, 0)),
    ((255, 0, 0), (255, 255, 0), (0, 128, 0)),
    ((165, 0, 38), (244, 109, 67), (255, 255, 191), (166, 217, 106), (26, 152, 80), (0, 104, 55)),
)


def kind_by_pixels(picture: DecodedImage) -> PictureKind | None:
    """Give "false colour" for a single band, near infrared or a colour map, and otherwise None."""
    pixels = picture.scaled(feature_scale(picture))
    rows, columns = (np.linspace(0, n - 1, SAMPLES_ACROSS).astype(int) for n in pixels.shape[:2])
    colours = pixels[np.ix_(rows, columns)].reshape(-1, 3).astype(np.float32)
    is_false = (
        _is_one_band(colours, pixels) or _is_near_infrared(colours) or _is_colour_map(colours)
    )
    return "false colour" if is_false else None


def _is_one_band(colours: Colours, pixels: Pixels) -> bool:
    """Say whether the picture is all pure grey, yet shows more than darkness, glare or grain."""
    if np.ptp(colours, axis=1).max() > MOST_GREY_CHROMA:
        return False
    coarse = cv2.resize(pixels, (SAMPLES_ACROSS, SAMPLES_ACROSS), interpolation=cv2.INTER_AREA)
    return bool(coarse.std() > LEAST_CONTRAST)


def _is_near_infrared(colours: Colours) -> bool:
    """Say whether green is weak nearly everywhere, with leaves red.

    Red soil and dead leaves lack blue, and a blue sky has nothing red in it.
    """
    red, green, blue = colours.T
    lacks_green = (red + blue > 2.06 * green + 2) & (blue > green)
    is_red = red > 1.5 * green + 2
    return bool(lacks_green.mean() > LEAST_INFRARED_SHARE and is_red.mean() > LEAST_RED_SHARE)


def _is_colour_map(colours: Colours) -> bool:
    """Say whether the colours lie along a good stretch of one of the usual palettes."""
    for palette in _palettes():
        gaps = np.square(palette).sum(axis=1) - 2 * colours @ palette.T
        on_it = gaps.min(axis=1) + np.square(colours).sum(axis=1) < MOST_PALETTE_GAP**2
        if on_it.mean() > LEAST_PALETTE_SHARE:
            low, high = np.quantile(gaps.argmin(axis=1)[on_it], (0.05, 0.95))
            if high - low > LEAST_PALETTE_SPAN * PALETTE_STEPS:
                return True
    return False


@cache
def _palettes() -> list[Colours]:
    """Give the usual palettes, each as `PALETTE_STEPS` rows of red, green and blue."""
    ramp = np.arange(256, dtype=np.uint8)[None]
    strips = [
        *(
            cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{n}"))[0, :, ::-1]
            for n in OPENCV_PALETTES
        ),
        *map(np.array, INDEX_PALETTES),
    ]
    steps = np.linspace(0, 1, PALETTE_STEPS)
    return [
        np.column_stack(
            [np.interp(steps, np.linspace(0, 1, len(strip)), band) for band in strip.T]
        ).astype(np.float32)
        for strip in strips
    ]
