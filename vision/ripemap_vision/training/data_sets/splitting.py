"""Hold out a tenth of each class, with copies of a picture and named groups on one side."""

import re
import warnings
from collections.abc import Hashable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ripemap_common.errors import RipemapError
from ripemap_vision.training.data_sets.examples import OnSkip

HELD_OUT_SHARE = 0.1
# A copy that was resized or saved again moves no pixel of its thumbnail by more than this.
COPY_LEVELS = 4
# Plainer pictures look alike at that size without being copies.
LEAST_CONTRAST = 6
NEAREST_COPIES = 8


def group_keys(names: Sequence[str], pattern: re.Pattern | None) -> list[str | None]:
    """What the pattern, or its first bracket, matches in each name."""
    if pattern is None:
        return [None] * len(names)
    keys = [match and match[min(1, pattern.groups)] for match in map(pattern.search, names)]
    if not any(keys):
        raise RipemapError(f"--group {pattern.pattern}: matches no name, such as {names[0]}")
    return keys


def copies_among(thumbnails: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Pairs of pictures that look the same."""
    telling = np.flatnonzero(thumbnails.std(axis=(1, 2)).max(axis=1) > LEAST_CONTRAST)
    if not len(telling):
        return np.empty((0, 2), np.intp)
    grey = thumbnails[telling].mean(axis=3).reshape(len(telling), -1)
    distances, near = cKDTree(grey).query(
        grey, NEAREST_COPIES, p=np.inf, distance_upper_bound=COPY_LEVELS
    )
    rows, columns = np.nonzero(np.isfinite(distances))
    pairs = telling[np.column_stack([rows, near[rows, columns]])]
    colours = thumbnails.mean(axis=(1, 2))[pairs]
    return pairs[np.abs(colours[:, 0] - colours[:, 1]).max(axis=1) < COPY_LEVELS]


def groups_of(
    *keyings: Sequence[Hashable | None], pairs: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """A number for each picture. Those that share a key, or are paired, share it."""
    links = [] if pairs is None else pairs.tolist()
    for keys in keyings:
        first: dict[Hashable, int] = {}
        links += [(n, first.setdefault(key, n)) for n, key in enumerate(keys) if key is not None]
    ends = np.array(links, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), ends), (len(keyings[0]),) * 2)
    return connected_components(graph, directed=False)[1]


def hold_out(labels: Sequence[str], groups: NDArray[np.intp], seed: int) -> NDArray[np.bool_]:
    """Every class has pictures on both sides, or this raises."""
    names, classes, totals = np.unique(labels, return_inverse=True, return_counts=True)
    members = coo_array((np.ones(len(labels), int), (groups, classes))).tocsc()
    by_group = members.tocsr()
    wanted = np.maximum(np.round(HELD_OUT_SHARE * totals), 1)
    held, chosen = np.zeros(len(names), int), np.zeros(members.shape[0], bool)
    random = np.random.default_rng(seed)
    for own in np.argsort(totals, kind="stable"):
        candidates = random.permutation(members.indices[slice(*members.indptr[own : own + 2])])
        # First the groups that bring the share nearer a tenth; failing those, the smallest.
        smallest = candidates[np.argsort(members[:, [own]].toarray()[candidates, 0], kind="stable")]
        for turn, group in enumerate([*candidates, *smallest]):
            if held[own] >= (wanted[own] if turn < len(candidates) else 1):
                break
            span = slice(*by_group.indptr[group : group + 2])
            among, counts = by_group.indices[span], by_group.data[span]
            fits = (held[among] + counts / 2 <= wanted[among]).all() or turn >= len(candidates)
            if fits and not chosen[group] and (held[among] + counts < totals[among]).all():
                chosen[group] = True
                held[among] += counts
        if not held[own]:
            raise RipemapError(
                f"{names[own]}: too few pictures to split into training and scoring "
                f"({totals[own]}, and copies or a --group count as one); add more that differ, "
                "best 20 or more"
            )
    return chosen[groups]


def without_leaks(
    names: Sequence[str],
    groups: NDArray[np.intp],
    held: NDArray[np.bool_],
    learnt: NDArray[np.bool_],
    on_skip: OnSkip,
) -> NDArray[np.bool_]:
    """Return the `held` pictures that can be scored, as their groups have no `learnt` picture.

    This is for a split that came with the data. The others stay on the learnt side only.
    """
    leaked = held & np.isin(groups, groups[learnt])
    twins = dict(zip(groups[learnt].tolist(), compress(names, learnt), strict=True))
    for number in np.flatnonzero(leaked).tolist():
        twin = twins[groups[number]]
        on_skip(names[number], f"is not scored, as it is a copy of {twin} or in its --group")
    if leaked.any():
        instead = "" if (held & ~leaked).any() else " Other pictures are scored in their place."
        warnings.warn(
            f"{leaked.sum():,} of the {held.sum():,} pictures that are held out have a copy or "
            f"their --group on the other side, so they are left out of the scores.{instead}",
            stacklevel=1,
        )
    return held & ~leaked
