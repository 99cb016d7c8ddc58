"""Make a small JPEG preview of a picture."""

import math

import numpy as np
import simplejpeg

from ripemap_vision.decoding import DecodedImage

# These JPEG qualities are tried in turn, before the size is halved.
QUALITIES = (75, 50, 28)
SMALLEST_PX = 40


def preview_of(picture: DecodedImage, most_px: int, most_bytes: float = math.inf) -> bytes | None:
    """Give the best JPEG within `most_px` on its longer side and `most_bytes`, or None.

    Its scale is a power of a half, as halving is nearly free.
    """
    longer = max(picture.width, picture.height)
    scale = 0.5 ** max(0, math.ceil(math.log2(longer / most_px)))
    while True:
        pixels = np.ascontiguousarray(picture.scaled(scale))
        for quality in QUALITIES:
            jpeg = simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="420")
            if len(jpeg) <= most_bytes:
                return jpeg
        scale /= 2
        if longer * scale < SMALLEST_PX:
            return None
