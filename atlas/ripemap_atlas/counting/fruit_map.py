"""Count a tree's landmarks, each once, though several groups of photos may have mapped it.

Two flights, or the two sides of a row, are often reconstructed apart. Their maps are laid on each
other by the pattern of the fruit, and what they share is taken off. The limits are judgements.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripemap_atlas.alignment.cloud_matching import find_shift, same_fruit
from ripemap_atlas.counting.miss_rates import SINGLE_POWER
from ripemap_atlas.counting.sightings import Sighting
from ripemap_atlas.geometry.arrays import Floats

# Two maps of a tree are each laid on its trunk, and so lie at most this far apart.
REACH_M = 0.45
MOST_TO_MATCH = 300
# Two groups see different sides of a tree if their mean level rays have a product under this.
OTHER_SIDE = -0.1
# The two maps' fruit within this of each other is taken for the same.
SAME_FRUIT_M = 0.13
# Untracked fruit cannot be matched, so it is weighed as if it had twice the views.
SINGLES_KEPT = 2**SINGLE_POWER
MOST_GROUPS = 6


class _Map(NamedTuple):
    fruit: np.ndarray
    sides: Floats
    """(K, 2): the mean level ray of each group that it was made from."""


def fruit_of_tree(sightings: Sequence[Sighting]) -> np.ndarray:
    """Combine a tree's sightings into one `FRUIT_RECORD` for each of its own landmarks."""
    by_group = defaultdict(list)
    for sighting in sightings:
        by_group[sighting.group].append(sighting)
    maps = [
        _Map(
            np.concatenate([each.fruit for each in own]),
            np.mean([(each.east, each.north) for each in own], axis=0, keepdims=True),
        )
        for own in by_group.values()
    ]
    merged, *others = sorted(maps, key=lambda each: -_total(each.fruit))[:MOST_GROUPS]
    for other in others:
        merged = _merge(merged, other)
    return merged.fruit[merged.fruit["own"] > 0]


def _total(fruit: np.ndarray) -> float:
    return float(fruit["weight"][(fruit["own"] > 0) & ~fruit["is_fallen"]].sum(dtype=float))


def _merge(ours: _Map, theirs: _Map) -> _Map:
    """Add to a map the fruit that another has and it has not."""
    a, b = (np.flatnonzero(each.fruit["is_tracked"]) for each in (ours, theirs))
    our_cloud, their_cloud = _cloud(ours.fruit[a]), _cloud(theirs.fruit[b])
    shift = None
    if len(a) and len(b):
        shift = find_shift(their_cloud[:: 1 + len(b) // MOST_TO_MATCH], our_cloud, REACH_M)
    is_new_side = (ours.sides @ theirs.sides[0]).max() < OTHER_SIDE
    if shift is None and not is_new_side:
        return ours
    shift = np.zeros(3) if shift is None else shift
    pairs = same_fruit(our_cloud, their_cloud, -shift, SAME_FRUIT_M)
    a, b = a[pairs[:, 0]], b[pairs[:, 1]]
    fruit, added = ours.fruit.copy(), theirs.fruit.copy()
    added["place"] += shift
    # Each weight allows for misses, so a pair stands for their product in shared fruit.
    fruit["weight"][a] = 1 - (fruit["weight"][a] - 1) * (added["weight"][b] - 1)
    is_added = added["is_tracked"] | is_new_side
    is_added[b] = False
    fruit = np.concatenate([fruit, added[is_added]])
    if is_new_side:
        fruit["weight"][~fruit["is_tracked"]] *= SINGLES_KEPT
    if _total(fruit) < _total(ours.fruit):
        return ours
    return _Map(fruit, np.concatenate([ours.sides, theirs.sides]))


def _cloud(fruit: np.ndarray) -> Floats:
    return np.column_stack([fruit["place"], fruit["ripeness"]]).astype(float)
