"""Compare an orchard's new map with the one that it would replace."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from ripemap_atlas.arrays import Floats
from ripemap_atlas.frame import LocalFrame
from ripemap_schemas.words import counted

# Two maps of one orchard, each made with ordinary GPS, lie closer together than this.
SAME_PLACE_M = 15.0
# A neighbour's first rows may be as close, but not this share of the smaller map.
LEAST_SHARED = 0.25
# Only a tree whose coordinates were copied lies as close to where it was.
UNMOVED_M = 0.02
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
    added: int
    removed: int
    moved: int
    new_ids: dict[str, str]
    """By its old id, the new id of each tree that stands where it stood."""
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


def is_same_place(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Say whether two maps cover much the same ground, or one a part of the other."""
    smaller, larger = sorted(_in_metres(old, new), key=len)
    if not (
        len(smaller := smaller[np.isfinite(smaller).all(axis=1)]) and np.isfinite(larger).all()
    ):
        return False
    distances, _ = cKDTree(larger).query(smaller, distance_upper_bound=SAME_PLACE_M)
    return bool(np.isfinite(distances).mean() >= LEAST_SHARED)


def compare_maps(old: pd.DataFrame, new: pd.DataFrame) -> MapChanges:
    """Pair the trees of two maps, by their places if those are the same and else by their ids."""
    old_xy, new_xy = (np.nan_to_num(xy, posinf=0, neginf=0) for xy in _in_metres(old, new))
    partner = pd.Index(new.tree_id).get_indexer(old.tree_id)
    stays = (partner >= 0) & (np.linalg.norm(new_xy[partner] - old_xy, axis=1) <= UNMOVED_M)
    distances, nearest = cKDTree(new_xy).query(old_xy, distance_upper_bound=UNMOVED_M)
    renamed = np.isfinite(distances) & ~stays & ~np.isin(nearest, partner[stays])
    # Of two old trees in one place, only the first can become the new one there.
    renamed[renamed] = ~pd.Index(nearest[renamed]).duplicated()
    partner[np.isin(partner, nearest[renamed])] = -1
    partner[renamed] = nearest[renamed]
    kept = partner >= 0
    before, after = old[kept].reset_index(drop=True), new.iloc[partner[kept]].reset_index(drop=True)
    moves = np.linalg.norm(new_xy[partner[kept]] - old_xy[kept], axis=1)
    return MapChanges(
        added=len(new) - len(after),
        removed=len(old) - len(before),
        moved=int((moves > NOTABLE_MOVE_M).sum()),
        new_ids=dict(zip(old.tree_id[renamed], new.tree_id.iloc[nearest[renamed]], strict=True)),
        altered={
            name: _differences(before[column], after[column])
            for column, name in DESCRIBED_BY.items()
        },
    )


def _in_metres(old: pd.DataFrame, new: pd.DataFrame) -> list[Floats]:
    places = [trees[["lon", "lat"]].to_numpy(float) for trees in (old, new)]
    return list(map(LocalFrame.around(places[0]).to_metres, places))


def _differences(before: pd.Series, after: pd.Series) -> int:
    both = before.notna() & after.notna()
    return int((before.notna() != after.notna()).sum() + (before[both] != after[both]).sum())
