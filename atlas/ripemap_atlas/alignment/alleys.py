"""Keep a ground robot, or a drone below the treetops, in one alley until it reaches a row's end."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.arrays import Floats, Indices, to_the_right
from ripemap_atlas.orchard.trees import Orchard

# The chances, at each fix, of changing alley on the headland, and of doing so through a row.
TURNING, HOPPING = 0.3, 1e-9
# GPS errors last, so only fixes this far apart count as separate evidence.
INDEPENDENT_M = 15.0
END_MARGIN_M = 3.0
NEARBY_ALLEYS_M = 20.0


class AlleyTrack(NamedTuple):
    shift: Floats
    """(N, 2), across the rows, onto the middle of the alley; 0 off the rows."""
    across: Floats
    """(N, 2) unit vectors; 0 off the rows."""
    confidence: Floats


def follow_alleys(orchard: Orchard, track: Floats, sigma_m: float) -> AlleyTrack:
    """Match (N, 2) fixes, in time order, with a hidden Markov model whose states are alleys."""
    result = AlleyTrack(np.zeros_like(track), np.zeros_like(track), np.ones(len(track)))
    nearest = orchard.index.query(track)[1]
    for block, own in groupby(range(len(track)), lambda n: orchard.block_of[nearest[n]]):
        fixes = np.array(list(own))
        along = orchard.along[nearest[fixes[len(fixes) // 2]]]
        across = to_the_right(along)
        middles, starts, ends = _alleys(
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
        fit = np.exp(-0.5 * weights * (offsets / np.hypot(sigma_m, 0.4)) ** 2) + 1e-200
        alley, confidence = _decode(fit, np.where(depth < END_MARGIN_M, TURNING, HOPPING))
        chosen = np.arange(len(fixes)), alley
        inside = (depth[chosen] > 0) & (
            np.abs(offsets[chosen]) < 3 * sigma_m + orchard.row_spacing_m
        )
        result.shift[fixes[inside]] = -offsets[chosen][inside, None] * across
        result.across[fixes[inside]] = across
        result.confidence[fixes[inside]] = confidence[inside]
    return result


def _alleys(
    orchard: Orchard, trees: Indices, along: Floats, across: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each alley's offset across, and where it starts and ends.

    The outer rows have one outside too.
    """
    rows = np.unique(orchard.row_of[trees], return_inverse=True)[1]
    offsets = np.bincount(rows, orchard.xy[trees] @ across) / np.bincount(rows)
    starts, ends = np.full(len(offsets), np.inf), np.full(len(offsets), -np.inf)
    np.minimum.at(starts, rows, orchard.xy[trees] @ along)
    np.maximum.at(ends, rows, orchard.xy[trees] @ along)
    order = np.argsort(offsets)
    left, right = np.append(order[0], order), np.append(order, order[-1])
    middles = (offsets[left] + offsets[right]) / 2
    middles[[0, -1]] += np.array([-0.5, 0.5]) * orchard.row_spacing_m
    return middles, np.minimum(starts[left], starts[right]), np.maximum(ends[left], ends[right])


def _decode(fit: Floats, leaving: Floats) -> tuple[Indices, Floats]:
    """Viterbi's path, and the chance of each of its states. Both inputs are (fixes, alleys)."""
    count, states = fit.shape
    forward, best = np.empty_like(fit), np.log(fit[0])
    came_from = np.zeros(fit.shape, np.intp)
    forward[0] = fit[0] / fit[0].sum()
    for n in range(1, count):
        belief = (forward[n - 1] * (1 - leaving[n]) + forward[n - 1] @ leaving[n] / states) * fit[n]
        forward[n] = belief / belief.sum()
        stay, leave = best + np.log1p(-leaving[n]), best + np.log(leaving[n] / states)
        came_from[n] = np.where(stay >= leave.max(), np.arange(states), leave.argmax())
        best = np.maximum(stay, leave.max()) + np.log(fit[n])
    path, confidence = np.full(count, best.argmax()), np.empty(count)
    later = np.ones(states)
    for n in reversed(range(count)):
        confidence[n] = forward[n, path[n]] * later[path[n]] / (forward[n] @ later)
        later = later * fit[n] * (1 - leaving[n]) + leaving[n] * (later @ fit[n]) / states
        later /= later.max()
        if n:
            path[n - 1] = came_from[n, path[n]]
    return path, confidence
