"""Match the track of a ground robot, or a drone below the treetops, to the alleys between rows.

It is taken to stay in one alley until it reaches a row's end. The constants are judgements.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Floats, Indices, to_the_right
from ripemap_atlas.orchard.trees import Orchard

# The probabilities, at each fix, of changing alley on the headland, and of doing so through a row.
TURN_PROBABILITY, CROSSING_PROBABILITY = 0.3, 1e-9
# GPS errors last, so only fixes this far apart count as separate evidence.
INDEPENDENT_M = 15.0
END_MARGIN_M = 3.0
NEARBY_ALLEYS_M = 20.0


class AlleyTrack(NamedTuple):
    """The alley that each of N GPS fixes was matched to."""

    shift: Floats
    """(N, 2), across the rows, onto the middle of the alley; 0 off the rows."""
    across: Floats
    """(N, 2) unit vectors; 0 off the rows."""
    confidence: Floats
    """(N,): the probability that the alley is right; 1 off the rows."""


class _Alleys(NamedTuple):
    """A block's alleys: their `middles` in metres across the rows, and their ends along them."""

    middles: Floats
    starts: Floats
    ends: Floats


def follow_alleys(orchard: Orchard, track: Floats, sigma_m: float) -> AlleyTrack:
    """Match GPS fixes to alleys, with a hidden Markov model whose states are alleys.

    `track` is (N, 2) of (east, north) in metres, in time order, and `sigma_m` is its error.
    """
    result = AlleyTrack(np.zeros_like(track), np.zeros_like(track), np.ones(len(track)))
    nearest = orchard.index.query(track)[1]
    for block, own in groupby(range(len(track)), lambda n: orchard.block_of[nearest[n]]):
        fixes = np.array(list(own))
        along = orchard.along[nearest[fixes[len(fixes) // 2]]]
        across = to_the_right(along)
        middles, starts, ends = _alleys_of(
            orchard, np.flatnonzero(orchard.block_of == block), along, across
        )
        offsets = track[fixes, None] @ across - middles
        near = (np.abs(offsets) < NEARBY_ALLEYS_M).any(axis=0)
        if not near.any():
            continue
        offsets, progress = offsets[:, near], track[fixes, None] @ along
        depth = np.minimum(progress - starts[near], ends[near] - progress)
        steps = np.append(INDEPENDENT_M, np.linalg.norm(np.diff(track[fixes], axis=0), axis=1))
        weights = np.clip(steps / INDEPENDENT_M, 0.01, 1)[:, None]
        likelihood = np.exp(-0.5 * weights * (offsets / np.hypot(sigma_m, 0.4)) ** 2) + 1e-200
        alley, confidence = _viterbi(
            likelihood, np.where(depth < END_MARGIN_M, TURN_PROBABILITY, CROSSING_PROBABILITY)
        )
        chosen = np.arange(len(fixes)), alley
        inside = (depth[chosen] > 0) & (
            np.abs(offsets[chosen]) < 3 * sigma_m + orchard.row_spacing_m
        )
        result.shift[fixes[inside]] = -offsets[chosen][inside, None] * across
        result.across[fixes[inside]] = across
        result.confidence[fixes[inside]] = confidence[inside]
    return result


def _alleys_of(orchard: Orchard, trees: Indices, along: Floats, across: Floats) -> _Alleys:
    """Find the alleys between some trees' rows, and one outside each outer row."""
    rows = np.unique(orchard.row_of[trees], return_inverse=True)[1]
    offsets = np.bincount(rows, orchard.xy[trees] @ across) / np.bincount(rows)
    starts, ends = np.full(len(offsets), np.inf), np.full(len(offsets), -np.inf)
    np.minimum.at(starts, rows, orchard.xy[trees] @ along)
    np.maximum.at(ends, rows, orchard.xy[trees] @ along)
    order = np.argsort(offsets)
    left, right = np.append(order[0], order), np.append(order, order[-1])
    middles = (offsets[left] + offsets[right]) / 2
    middles[[0, -1]] += np.array([-0.5, 0.5]) * orchard.row_spacing_m
    return _Alleys(
        middles, np.minimum(starts[left], starts[right]), np.maximum(ends[left], ends[right])
    )


def _viterbi(likelihood: Floats, leaving: Floats) -> tuple[Indices, Floats]:
    """Find the likeliest alleys by Viterbi's algorithm, and their forward-backward probabilities.

    Both inputs are (fixes, alleys). `leaving` is the probability of leaving an alley at a fix.
    """
    count, states = likelihood.shape
    forward, best = np.empty_like(likelihood), np.log(likelihood[0])
    came_from = np.zeros(likelihood.shape, np.intp)
    forward[0] = likelihood[0] / likelihood[0].sum()
    for n in range(1, count):
        joint = (
            forward[n - 1] * (1 - leaving[n]) + forward[n - 1] @ leaving[n] / states
        ) * likelihood[n]
        forward[n] = joint / joint.sum()
        stay, leave = best + np.log1p(-leaving[n]), best + np.log(leaving[n] / states)
        came_from[n] = np.where(stay >= leave.max(), np.arange(states), leave.argmax())
        best = np.maximum(stay, leave.max()) + np.log(likelihood[n])
    path, confidence = np.full(count, best.argmax()), np.empty(count)
    backward = np.ones(states)
    for n in reversed(range(count)):
        confidence[n] = forward[n, path[n]] * backward[path[n]] / (forward[n] @ backward)
        backward = (
            backward * likelihood[n] * (1 - leaving[n])
            + leaving[n] * (backward @ likelihood[n]) / states
        )
        backward /= backward.max()
        if n:
            path[n - 1] = came_from[n, path[n]]
    return path, confidence
