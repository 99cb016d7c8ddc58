"""Measure each fruit's ripeness by the colour of its skin.

The scale runs from green (0) through yellow (about 0.4) to red (near 1). Its constants are
judgements, which docs/accuracy.md scores on ripening and developing apples.

It rests on log(red / green), which exposure and shade leave alone. White balance shifts that by
the same amount all over a picture, so it is measured on the foliage and taken off.
"""

import numpy as np
from numpy.typing import NDArray

from ripemap_vision.decoding import Pixels

# The detector's radius is that of a loose box; this share of it is safely skin.
SKIN_RADIUS = 0.55
SKIN_SAMPLES = 48
# Leaves in front are greener than the fruit, so the redder samples are its own.
SKIN_QUANTILE = 0.7
# Redness is log(red / green). This is that of leaves under a neutral white balance.
FOLIAGE_REDNESS = -0.16
MOST_COLOUR_CAST = 0.3
# The redness at which ripeness is 0, and the rise in redness that takes it to 1 - 1/e.
GREEN_SKIN, REDNESS_SCALE = -0.22, 0.55
FOLIAGE_SAMPLES = 20_000

_STEPS = np.arange(SKIN_SAMPLES) + 0.5
# A sunflower spiral covers a disc evenly.
_SPIRAL = np.sqrt(_STEPS / SKIN_SAMPLES) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _STEPS)


def ripeness_of(pixels: Pixels, fruit: NDArray[np.floating]) -> NDArray[np.float64]:
    """Give the ripeness, 0 to 1, of each fruit, from rows of (x, y, radius, ...) in `pixels`."""
    if not len(fruit):
        return np.empty(0)
    offsets = SKIN_RADIUS * fruit[:, 2:3] * _SPIRAL
    columns = np.clip(fruit[:, 0:1] + offsets.real, 0, pixels.shape[1] - 1).astype(np.intp)
    rows = np.clip(fruit[:, 1:2] + offsets.imag, 0, pixels.shape[0] - 1).astype(np.intp)
    red, green, _ = _logs(pixels[rows, columns])
    redness = np.quantile(red - green, SKIN_QUANTILE, axis=1) - colour_cast(pixels)
    return 1 - np.exp(-np.maximum(redness - GREEN_SKIN, 0) / REDNESS_SCALE)


def colour_cast(pixels: Pixels) -> float:
    """Measure how much redder than usual the foliage is. Give 0 if no foliage shows."""
    skip = 1 + int(np.sqrt(pixels.shape[0] * pixels.shape[1] / FOLIAGE_SAMPLES))
    samples = pixels[::skip, ::skip].reshape(-1, 3)
    brightest = samples.max(axis=1)
    red, green, blue = _logs(samples[(brightest > 30) & (brightest < 245)])
    if len(green) < 50:
        return 0.0
    # A cast moves all pixels alike, so the greenest stay the greenest.
    greenness = green - 0.75 * red - 0.25 * blue
    foliage = greenness >= np.quantile(greenness, 0.6)
    if np.median(greenness[foliage]) < 0.03:
        return 0.0
    cast = np.median((red - green)[foliage]) - FOLIAGE_REDNESS
    return float(np.clip(cast, -MOST_COLOUR_CAST, MOST_COLOUR_CAST))


def _logs(colours: Pixels) -> NDArray[np.float64]:
    # The offset keeps the noise of deep shade from looking like colour.
    return np.moveaxis(np.log(colours + 4.0), -1, 0)
