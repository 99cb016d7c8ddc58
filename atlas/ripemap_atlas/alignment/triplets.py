"""Carry the scale from one pair of photos to the next, by the fruit that all three show.

In a canopy, tie points seldom last for three photos, so each pair has a scale of its own, which GPS
gives only to some percent. That is too loose to track fruit. Each detection in the middle photo has
a few possible depths by either pair. Their ratios are votes, and the true ratio gets far more than
those around it. The limits are judgements.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ripemap_atlas.alignment.fruit_rays import FruitRays, expand_ranges
from ripemap_atlas.alignment.tracks import Tracks
from ripemap_atlas.geometry.arrays import Indices
from ripemap_common.cores import in_parallel

# These are in the logarithm of a ratio of depths: the widest that is tried, the step, and the
# standard deviations of the peak and of its surroundings.
REACH, STEP, PEAK_SIGMA, SURROUNDING_SIGMA = 0.2, 0.001, 0.004, 0.025
# The peak must stand out by this many standard deviations.
LEAST_SURPRISE = 4.0
# A detection with more votes than this says too little to be worth counting.
MOST_VOTES = 60
# A match's error, in fruit radii.
SIGMA_RADII = 0.35
TRACKS_PER_TRIPLET = 30


def triplet_tracks(fruit: FruitRays, photos: Indices) -> Tracks:
    """Give a few tracks through each three in a row of some photos, which agree on their scale."""
    threes = list(zip(photos, photos[1:], photos[2:], strict=False))
    found = in_parallel(lambda three: _triples(fruit, *three), threes)
    members = np.concatenate([np.empty((0, 3), np.intp), *found])
    return fruit.tracks(np.repeat(np.arange(len(members)), 3), members.ravel())


def _triples(fruit: FruitRays, *photos: int) -> Indices:
    """Give (K, 3) detections of three photos that vote for the commonest ratio of depths."""
    before, seeds, after = map(fruit.of_photo, photos)
    if not len(seeds):
        return np.empty((0, 3), np.intp)
    matches = fruit.matches(seeds, (before, after), SIGMA_RADII)
    (a, first, first_depth), (b, last, last_depth) = matches
    firsts, lasts = (np.bincount(each, minlength=len(seeds)) for each in (a, b))
    votes = firsts * lasts
    i, j = expand_ranges(np.searchsorted(b, a), np.where(votes <= MOST_VOTES, lasts, 0)[a])
    ratios, weights = np.log(first_depth[i] / last_depth[j]), 1 / votes[a[i]]

    def density(values: np.ndarray, sigma: float) -> np.ndarray:
        counts = np.histogram(ratios, round(2 * REACH / STEP), (-REACH, REACH), weights=values)[0]
        return gaussian_filter1d(counts.astype(float), sigma / STEP)

    variance = density(weights**2, SURROUNDING_SIGMA) / (2 * np.sqrt(np.pi) * PEAK_SIGMA / STEP)
    excess = density(weights, PEAK_SIGMA) - density(weights, SURROUNDING_SIGMA)
    surprise = excess / np.sqrt(variance + 0.005)
    if surprise.max() < LEAST_SURPRISE:
        return np.empty((0, 3), np.intp)
    near = np.flatnonzero(
        np.abs(ratios + REACH - STEP * (surprise.argmax() + 0.5)) < 1.5 * PEAK_SIGMA
    )
    best = near[np.argsort(-weights[near], kind="stable")[:TRACKS_PER_TRIPLET]]
    return np.column_stack([first[i[best]], seeds[a[i[best]]], last[j[best]]])
