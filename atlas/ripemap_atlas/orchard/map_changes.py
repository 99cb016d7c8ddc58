"""Compare an orchard's new map with the one that it would replace.

The limits are judgements.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Flags, Floats, Indices
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.rows import median_spacing
from ripemap_common.words import counted

# Two maps of one orchard, each made with ordinary GPS, lie closer together than this.
SAME_PLACE_M = 6.0
# A neighbour's first row may be as close, but not this share of the smaller map.
LEAST_SHARED = 0.4
# Coordinates that were copied, even to six decimals, lie as close to where they were.
COPIED_M = 0.08
# An id still means the same tree if that moved within this distance of how the whole map did.
WITH_THE_MAP_M = 2.0
# Otherwise a tree is known by its place, to within this share of the spacing.
SPACING_SHARE = 0.4
NOTABLE_MOVE_M = 0.25
DESCRIBED_BY = {
    "row": "row",
    "block": "block",
    "position": "position",
    "variety": "variety",
    "height_m": "height",
    "width_m": "width",
    "ground_m": "ground level",
}


class MapChanges(NamedTuple):
    """How a new map's trees differ from the old one's. As text, it is a summary for growers."""

    added: int
    removed: int
    moved: int
    new_ids: dict[str, str]
    """By its old id, the new id of each tree whose id has changed."""
    lost_ids: list[str]
    """The old ids of the trees that were removed."""
    altered: dict[str, int]
    """By attribute, the trees in which it differs."""

    def __str__(self) -> str:
        counts = {
            "added": self.added,
            "removed": self.removed,
            "moved": self.moved,
            "given a new id": len(self.new_ids),
            **{f"with another {name}": count for name, count in self.altered.items()},
        }
        listed = [f"{counted(count, 'tree')} {what}" for what, count in counts.items() if count]
        return ", ".join(listed) if listed else "its trees differ only slightly"


def is_same_place(old: pd.DataFrame, new: pd.DataFrame, within_m: float = SAME_PLACE_M) -> bool:
    """Say whether two maps cover much the same ground, or one a part of the other."""
    smaller, larger = sorted(_in_metres(old, new), key=len)
    smaller = smaller[np.isfinite(smaller).all(axis=1)]
    if not (len(smaller) and np.isfinite(larger).all()):
        return False
    distances, _ = cKDTree(larger).query(smaller, distance_upper_bound=within_m)
    return bool(np.isfinite(distances).mean() >= LEAST_SHARED)


def compare_maps(old: pd.DataFrame, new: pd.DataFrame) -> MapChanges:
    """Pair the trees of two maps, and count the differences."""
    old_xy, new_xy = (np.nan_to_num(xy, posinf=0, neginf=0) for xy in _in_metres(old, new))
    by_id = pd.Index(new.tree_id).get_indexer(old.tree_id)
    partner = _pair_trees(old_xy, new_xy, by_id)
    renamed = (partner >= 0) & (partner != by_id)
    kept = partner >= 0
    before, after = old[kept].reset_index(drop=True), new.iloc[partner[kept]].reset_index(drop=True)
    moves = np.linalg.norm(new_xy[partner[kept]] - old_xy[kept], axis=1)
    return MapChanges(
        added=len(new) - len(after),
        removed=len(old) - len(before),
        moved=int((moves > NOTABLE_MOVE_M).sum()),
        new_ids=dict(zip(old.tree_id[renamed], new.tree_id.iloc[partner[renamed]], strict=True)),
        lost_ids=old.tree_id[~kept].tolist(),
        altered={
            name: _differences(before[column], after[column])
            for column, name in DESCRIBED_BY.items()
        },
    )


def _pair_trees(old_xy: Floats, new_xy: Floats, by_id: Indices) -> Indices:
    """Give each old tree its index in the new map, or -1. `by_id` is that of the same id.

    The new map may be shifted, numbered anew, or both, so neither ids nor places can be trusted
    outright. Each rule below pairs the trees that those above it have left.
    """
    has_id, partner = by_id >= 0, np.full(len(old_xy), -1)
    moves = new_xy[by_id] - old_xy
    shift = np.median(moves[has_id], axis=0) if has_id.any() else np.zeros(2)
    with_the_map = has_id & (np.linalg.norm(moves - shift, axis=1) <= WITH_THE_MAP_M)
    ids_hold = with_the_map.sum() > has_id.sum() / 2
    shift = shift if ids_hold else np.zeros(2)
    reach_m = SPACING_SHARE * min(median_spacing(old_xy), median_spacing(new_xy), SAME_PLACE_M)

    def pair(chosen: Flags, candidates: Indices) -> None:
        chosen = chosen & (partner < 0) & ~np.isin(candidates, partner)
        partner[chosen] = candidates[chosen]

    def pair_by_place(places: Floats, within_m: float) -> None:
        distances, nearest = cKDTree(new_xy).query(places)
        is_mutual = cKDTree(places).query(new_xy)[1][nearest] == np.arange(len(places))
        pair(is_mutual & (distances <= within_m), nearest)

    pair(has_id & (np.linalg.norm(moves, axis=1) <= COPIED_M), by_id)
    # A map that was moved along by whole trees also lands on its own old places.
    same_ids = has_id.sum() == min(len(old_xy), len(new_xy))
    if not (ids_hold and same_ids and np.linalg.norm(shift) > reach_m):
        pair_by_place(old_xy, COPIED_M)
    pair(with_the_map & ids_hold, by_id)
    pair_by_place(old_xy + shift, reach_m)
    pair(has_id & ids_hold, by_id)
    return partner


def _in_metres(old: pd.DataFrame, new: pd.DataFrame) -> list[Floats]:
    """Give both maps' trees as (N, 2) of (east, north), in the old map's frame."""
    places = [trees[["lon", "lat"]].to_numpy(float) for trees in (old, new)]
    return list(map(LocalFrame.around(places[0]).to_metres, places))


def _differences(before: pd.Series, after: pd.Series) -> int:
    both = before.notna() & after.notna()
    return int((before.notna() != after.notna()).sum() + (before[both] != after[both]).sum())
