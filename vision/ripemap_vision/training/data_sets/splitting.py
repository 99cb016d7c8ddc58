"""Split pictures into training and held-out parts, so that none leaks from one to the other.

The split is stratified by class and grouped: copies of a picture stay on one side, and so do
pictures that `--group` ties together.
"""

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
# A copy that was resized or saved again moves no pixel of its thumbnail by more than this many grey
# levels. This limit and the next are judgements.
COPY_LEVELS = 4
# Plainer pictures look alike at that size without being copies.
LEAST_CONTRAST = 6
# Each picture is compared with this many of its nearest neighbours.
NEAREST_COPIES = 8


def group_keys(names: Sequence[str], pattern: re.Pattern | None) -> list[str | None]:
    """Give what `pattern`, or its first group, matches in each name, or None where nothing does."""
    if pattern is None:
        return [None] * len(names)
    keys = [match and match[min(1, pattern.groups)] for match in map(pattern.search, names)]
    if not any(keys):
        raise RipemapError(
            f"--group {pattern.pattern}: matches no name; the pictures have names like {names[0]}"
        )
    return keys


def copies_among(thumbnails: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Find the near-duplicates among thumbnails, as pairs of indices."""
    textured = np.flatnonzero(thumbnails.std(axis=(1, 2)).max(axis=1) > LEAST_CONTRAST)
    if not len(textured):
        return np.empty((0, 2), np.intp)
    grey = thumbnails[textured].mean(axis=3).reshape(len(textured), -1)
    distances, near = cKDTree(grey).query(
        grey, NEAREST_COPIES, p=np.inf, distance_upper_bound=COPY_LEVELS
    )
    rows, columns = np.nonzero(np.isfinite(distances))
    pairs = textured[np.column_stack([rows, near[rows, columns]])]
    colours = thumbnails.mean(axis=(1, 2))[pairs]
    return pairs[np.abs(colours[:, 0] - colours[:, 1]).max(axis=1) < COPY_LEVELS]


def groups_of(
    *keyings: Sequence[Hashable | None], pairs: NDArray[np.intp] | None = None
) -> NDArray[np.intp]:
    """Number the groups of pictures, which are the connected components of their links.

    Two pictures are linked if they share a key in any of `keyings`, or are one of `pairs`.
    """
    links = [] if pairs is None else pairs.tolist()
    for keys in keyings:
        first: dict[Hashable, int] = {}
        links += [(n, first.setdefault(key, n)) for n, key in enumerate(keys) if key is not None]
    ends = np.array(links, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), ends), (len(keyings[0]),) * 2)
    return connected_components(graph, directed=False)[1]


def hold_out(labels: Sequence[str], groups: NDArray[np.intp], seed: int) -> NDArray[np.bool_]:
    """Choose about a tenth of each class to hold out, in whole groups, and give its mask.

    Raises `RipemapError` if a class cannot have pictures on both sides.
    """
    names, classes, totals = np.unique(labels, return_inverse=True, return_counts=True)
    members = coo_array((np.ones(len(labels), int), (groups, classes))).tocsc()
    by_group = members.tocsr()
    wanted = np.maximum(np.round(HELD_OUT_SHARE * totals), 1)
    held_out, chosen = np.zeros(len(names), int), np.zeros(members.shape[0], bool)
    random = np.random.default_rng(seed)
    for label in np.argsort(totals, kind="stable"):
        candidates = random.permutation(members.indices[slice(*members.indptr[label : label + 2])])
        # First the groups that bring the share nearer a tenth; failing those, the smallest.
        smallest = candidates[
            np.argsort(members[:, [label]].toarray()[candidates, 0], kind="stable")
        ]
        for turn, group in enumerate([*candidates, *smallest]):
            if held_out[label] >= (wanted[label] if turn < len(candidates) else 1):
                break
            span = slice(*by_group.indptr[group : group + 2])
            among, counts = by_group.indices[span], by_group.data[span]
            fits = (held_out[among] + counts / 2 <= wanted[among]).all() or turn >= len(candidates)
            if fits and not chosen[group] and (held_out[among] + counts < totals[among]).all():
                chosen[group] = True
                held_out[among] += counts
        if not held_out[label]:
            raise RipemapError(
                f"{names[label]}: too few pictures to split into training and scoring "
                f"(it has {totals[label]}, and copies of a picture or the pictures of one --group "
                "count as one); add more that differ, to make 20 or more if you can"
            )
    return chosen[groups]


def without_leaks(
    names: Sequence[str],
    groups: NDArray[np.intp],
    held_out: NDArray[np.bool_],
    learnt: NDArray[np.bool_],
    on_skip: OnSkip,
) -> NDArray[np.bool_]:
    """Mark the `held_out` pictures that can be scored, as their groups have no `learnt` picture.

    This is for a split that came with the data. The others stay on the learnt side only.
    """
    leaked = held_out & np.isin(groups, groups[learnt])
    twins = dict(zip(groups[learnt].tolist(), compress(names, learnt), strict=True))
    for number in np.flatnonzero(leaked).tolist():
        twin = twins[groups[number]]
        on_skip(names[number], f"is not scored, as it is a copy of {twin} or in its --group")
    if leaked.any():
        instead = "" if (held_out & ~leaked).any() else " Other pictures are scored in their place."
        warnings.warn(
            f"{leaked.sum():,} of the {held_out.sum():,} pictures that are held out have a copy or "
            f"their --group on the other side, so they are left out of the scores.{instead}",
            stacklevel=1,
        )
    return held_out & ~leaked
