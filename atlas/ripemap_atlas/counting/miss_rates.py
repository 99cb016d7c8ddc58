"""Weigh each of a flight's landmarks, to allow for the fruit of its colour that was missed.

Green fruit is found in fewer views than red, so more of it is found in none. As in capture and
recapture, the flight itself shows how much: by the share of a colour's views that found the fruit,
and the share of its tracks that only one view found clearly. Some fruit is hard to find from
everywhere, so independent views would explain far too few misses. The coefficients were therefore
fitted on simulated orchards; docs/accuracy.md gives the results on others.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ripemap_atlas.counting.fruit_matching import is_fallen
from ripemap_atlas.geometry.arrays import Floats

LEVELS = np.linspace(0, 1, 51)
# Fruit of about the same colour lies within this standard deviation of ripeness.
SAME_COLOUR = 0.08
# Each colour counts this many tracks of the whole flight's mix with its own.
PRIOR_TRACKS = 10
# A weight's logarithm is the first of these, plus the others times the two shares.
WITH_FAINT, WITHOUT_FAINT = (0.58, -0.77, 3.1), (0.65, -0.77, 3.1)
HEAVIEST = 2.6
# A detection with no track is mostly a tracked fruit, the more so the more views there were. Its
# weight falls with this power of them.
SINGLE_POWER = -0.8


def weigh_landmarks(by_photo: Sequence[np.ndarray], has_faint: bool = True) -> None:
    """Fill in the `weight` of each photo's `LANDMARK`s.

    `has_faint` is False for photos that were stored without their faint detections.
    """
    tracks = np.concatenate(
        [own[own["is_first"] & (own["track"] >= 0) & ~is_fallen(own)] for own in by_photo]
    )
    by_colour = _weights_by_colour(tracks, has_faint) if len(tracks) else np.ones(len(LEVELS))
    for own in by_photo:
        weights = np.where(is_fallen(own), 1, np.interp(own["ripeness"], LEVELS, by_colour))
        unseen_elsewhere = np.maximum(own["views"], 1.0) ** SINGLE_POWER
        own["weight"] = weights * np.where(own["track"] >= 0, 1, unseen_elsewhere)


def _weights_by_colour(tracks: np.ndarray, has_faint: bool) -> Floats:
    """Give the fruit that one track stands for, at each of the `LEVELS` of ripeness."""
    level = np.round(tracks["ripeness"].astype(float) / LEVELS[1]).astype(np.intp)
    sigma = SAME_COLOUR / LEVELS[1]

    def sum_nearby(values: np.ndarray) -> Floats:
        sums = np.bincount(level, values, len(LEVELS))
        nearby = gaussian_filter1d(sums, sigma, mode="constant") * sigma * np.sqrt(2 * np.pi)
        return nearby + PRIOR_TRACKS * values.mean()

    found = sum_nearby(tracks["found"]) / sum_nearby(tracks["views"])
    # Without faint detections to confirm one clear find, a track takes two.
    fewest, (base, per_found, per_barely) = (1, WITH_FAINT) if has_faint else (2, WITHOUT_FAINT)
    barely = sum_nearby(tracks["found"] <= fewest) / sum_nearby(np.ones(len(tracks)))
    return np.minimum(np.exp(base + per_found * found + per_barely * barely), HEAVIEST)
