"""Measure each fruit's ripeness by the colour of its skin.

The scale runs from green (0) through yellow (about 0.4) to red (near 1). Its constants are
judgements, which docs/accuracy.md scores on ripening and developing apples.

It rests on log(red / green), which exposure and shade leave alone. White balance shifts that by
the same amount all over a picture, so it is measured on the foliage and taken off. Only the leaves
around the fruit serve for that, as most of a drone's photo may be dry grass or soil.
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
FOLIAGE_REDNESS = -0.07
MOST_COLOUR_CAST = 0.3
# The redness at which ripeness is 0, and the rise in redness that takes it to 1 - 1/e.
GREEN_SKIN, REDNESS_SCALE = -0.22, 0.55
# Leaves are sampled between these radii of a fruit, and of no more fruit than the third figure.
LEAVES_FROM, LEAVES_TO, MOST_SURROUNDED = 1.3, 4.0, 200
# With a smaller share of green among those samples, no cast is measured.
LEAST_LEAF_SHARE = 0.15
MEAN_SHIFTS = 12
# The usual spread of leaves' greenness, and the least that is taken for a leaf.
LEAF_SPREAD, LEAST_GREENNESS = 0.06, 0.03


def _spiral(inner: float, outer: float, count: int) -> NDArray[np.complex128]:
    """Cover a ring evenly with the points of a sunflower spiral."""
    steps = np.arange(count) + 0.5
    radii = np.sqrt(inner**2 + (outer**2 - inner**2) * steps / count)
    return radii * np.exp(1j * np.pi * (3 - np.sqrt(5)) * steps)


_SKIN = _spiral(0, SKIN_RADIUS, SKIN_SAMPLES)
_SURROUNDINGS = _spiral(LEAVES_FROM, LEAVES_TO, 64)


def ripeness_of(pixels: Pixels, fruit: NDArray[np.floating]) -> NDArray[np.float64]:
    """Give the ripeness, 0 to 1, of each fruit, from rows of (x, y, radius, ...) in `pixels`."""
    if not len(fruit):
        return np.empty(0)
    red, green, _ = _logs(_sample(pixels, fruit, _SKIN))
    redness = np.quantile(red - green, SKIN_QUANTILE, axis=1) - colour_cast(pixels, fruit)
    return 1 - np.exp(-np.maximum(redness - GREEN_SKIN, 0) / REDNESS_SCALE)


def colour_cast(pixels: Pixels, fruit: NDArray[np.floating]) -> float:
    """Measure how much redder than usual the leaves around the fruit are. Give 0 if none show."""
    samples = _sample(pixels, fruit[:MOST_SURROUNDED], _SURROUNDINGS).reshape(-1, 3)
    brightest = samples.max(axis=1)
    red, green, blue = _logs(samples[(brightest > 30) & (brightest < 245)])
    greenness = green - 0.75 * red - 0.25 * blue
    is_green = greenness > LEAST_GREENNESS
    if is_green.sum() < LEAST_LEAF_SHARE * len(samples):
        return 0.0
    leaf = np.median(greenness[is_green])
    # Mean shift climbs to the commonest green, so that grass between the leaves has no say.
    for _ in range(MEAN_SHIFTS):
        weights = is_green * np.exp(-0.5 * ((greenness - leaf) / LEAF_SPREAD) ** 2)
        leaf = np.average(greenness, weights=weights)
    cast = np.average(red - green, weights=weights) - FOLIAGE_REDNESS
    return float(np.clip(cast, -MOST_COLOUR_CAST, MOST_COLOUR_CAST))


def _sample(pixels: Pixels, fruit: NDArray[np.floating], pattern: NDArray[np.complex128]) -> Pixels:
    """Give each fruit's colours at the points of a pattern, whose unit is the fruit's radius."""
    offsets = fruit[:, 2:3] * pattern
    columns = np.clip(fruit[:, 0:1] + offsets.real, 0, pixels.shape[1] - 1).astype(np.intp)
    rows = np.clip(fruit[:, 1:2] + offsets.imag, 0, pixels.shape[0] - 1).astype(np.intp)
    return pixels[rows, columns]


def _logs(colours: Pixels) -> NDArray[np.float64]:
    # The offset keeps the noise of deep shade from looking like colour.
    return np.moveaxis(np.log(colours + 4.0), -1, 0)
