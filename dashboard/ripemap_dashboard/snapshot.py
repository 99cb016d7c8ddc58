"""Keep an orchard's trees in memory, and read again only those that have changed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np

from ripemap_atlas.geometry.frame import wrap_degrees
from ripemap_atlas.harvest.picklist import natural_order, pick_list, trees_to_pick
from ripemap_atlas.harvest.status import STATUSES
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import Tree
from ripemap_atlas.store import changes, maps, surveys
from ripemap_atlas.store.base import Box, Store

MOST_SNAPSHOTS = 4
MOST_TREES_DRAWN = 5000
MOST_TREES_IN_PATCHES = 30_000
PATCHES_ACROSS = 56
MOST_ROW_LABELS = 40
MEASURES = ("fruit", "ripe_share", "confidence")


class Snapshot:
    """One orchard's trees in one survey, with arrays for counting and drawing them quickly."""

    def __init__(self, atlas: Store, orchard: str, survey: str | None) -> None:
        self._orchard, self._survey = orchard, survey
        self._number = changes.last_change(atlas)
        self.trees = trees = surveys.surveyed_trees(atlas, orchard, survey)
        self._slots = {tree.tree_id: slot for slot, tree in enumerate(trees)}
        lon, self._lat = (
            np.array([getattr(tree, axis) for tree in trees]) for axis in ("lon", "lat")
        )
        # In one piece, even across the antimeridian.
        self._lon = lon[0] + wrap_degrees(lon - lon[0])
        self._blocks = sorted({tree.block for tree in trees}, key=natural_order)
        numbers = {block: number for number, block in enumerate(self._blocks)}
        self._block = np.array([numbers[tree.block] for tree in trees])
        self._status, self._before = np.zeros((2, len(trees)), np.intp)
        self._measures = np.zeros((len(trees), len(MEASURES)))
        self._in_doubt: dict[int, Tree] = {}
        self._varieties = sorted({tree.variety for tree in trees if tree.variety})
        self._take(trees)

    def catch_up(self, atlas: Store) -> None:
        """Read again the trees that have changed since the last time."""
        number = changes.last_change(atlas)
        if number > self._number:
            self._take(surveys.changed_trees(atlas, self._orchard, self._survey, self._number))
            self._number = number

    def _take(self, trees: list[Tree]) -> None:
        """Put trees in their slots, and their figures in the arrays."""
        slots = [self._slots[tree.tree_id] for tree in trees]
        for slot, tree in zip(slots, trees, strict=True):
            self.trees[slot] = tree
            if tree.sure_of in ("row", "block"):
                self._in_doubt[slot] = tree
            else:
                self._in_doubt.pop(slot, None)
        codes = {None: -1} | {status: code for code, status in enumerate(STATUSES)}
        self._status[slots] = [codes[tree.status] for tree in trees]
        self._before[slots] = [codes[tree.status_before] for tree in trees]
        self._measures[slots] = np.array(list(map(attrgetter(*MEASURES), trees)), float).reshape(
            -1, len(MEASURES)
        )
        self._measures[[s for s in slots if self.trees[s].sure_of != "tree"], :2] = np.nan

    def summary(self, rules: Varieties) -> dict[str, Any]:
        """Count the trees by status and by block, for the headline and the legend."""
        counts = np.bincount(
            self._block * len(STATUSES) + self._status, minlength=len(self._blocks) * len(STATUSES)
        )
        counts = counts.reshape(-1, len(STATUSES))
        middles = [
            np.bincount(self._block, axis) / counts.sum(axis=1) for axis in (self._lon, self._lat)
        ]
        compared = (self._before >= 0) & (self._before != self._status)
        doubtful_runs = pick_list(list(self._in_doubt.values()), rules)
        return {
            "trees": len(self.trees),
            "statuses": dict(zip(STATUSES, counts.sum(axis=0).tolist(), strict=True)),
            "ready_in_doubt": trees_to_pick(doubtful_runs, "ready", in_doubt=True),
            "blocks": [
                {
                    "block": name,
                    "ready": int(own[0]),
                    "trees": int(own.sum()),
                    "lon": lon,
                    "lat": lat,
                }
                for name, own, lon, lat in zip(self._blocks, counts, *middles, strict=True)
            ],
            "varieties": self._varieties,
            "bounds": [self._lon.min(), self._lat.min(), self._lon.max(), self._lat.max()],
            "compared": int((self._before >= 0).sum()),
            "changed": int(compared.sum()),
            "newly_ready": int((compared & (self._status == 0)).sum()),
            "most_fruit": float(np.nanmax(self._measures[:, 0], initial=1)),
        }

    def view(self, box: Box) -> dict[str, Any]:
        """Give the trees in a box as columns or, if too many to tell apart, as square patches."""
        west, south, east, north = box
        across = 360 if east - west == 360 else (east - west) % 360
        band = np.flatnonzero((self._lat >= south) & (self._lat <= north))
        slots = band[(self._lon[band] - west) % 360 <= across]
        # A patch of a large orchard holds many trees, and some of them describe it as well as all.
        slots = slots[:: 1 + len(slots) // MOST_TREES_IN_PATCHES]
        lon, lat, status = self._lon[slots], self._lat[slots], self._status[slots]
        changed = (self._before[slots] >= 0) & (self._before[slots] != status)
        if len(slots) <= MOST_TREES_DRAWN:
            trees = [self.trees[slot] for slot in slots.tolist()]
            ids = {"tree_id": [tree.tree_id for tree in trees], "rows": _row_labels(trees)}
            return _columns(lon, lat, status, changed, self._measures[slots]) | ids
        stretch = 1 / np.cos(np.radians(self._lat[0]))
        # Sizes go by powers of two and the grid stays put, so that panning does not reshuffle it.
        size = 2 ** np.ceil(np.log2(max(np.ptp(lon) / stretch, np.ptp(lat), 1e-6) / PATCHES_ACROSS))
        column, line = (
            np.floor(axis / step).astype(np.intp)
            for axis, step in ((lon, size * stretch), (lat, size))
        )
        key = (column - column.min()) * (PATCHES_ACROSS + 2) + line - line.min()
        votes = np.bincount(
            key * len(STATUSES) + status, minlength=(key.max() + 1) * len(STATUSES)
        ).reshape(-1, len(STATUSES))
        used = np.flatnonzero(votes.any(axis=1))
        with np.errstate(invalid="ignore"):
            means = [
                (np.bincount(key, np.nan_to_num(v)) / np.bincount(key, np.isfinite(v)))[used]
                for v in self._measures[slots].T
            ]
        patch_lon = (used // (PATCHES_ACROSS + 2) + column.min() + 0.5) * size * stretch
        patch_lat = (used % (PATCHES_ACROSS + 2) + line.min() + 0.5) * size
        mostly_changed = 2 * np.bincount(key, changed)[used] > votes[used].sum(axis=1)
        patches = _columns(
            patch_lon, patch_lat, votes[used].argmax(axis=1), mostly_changed, np.column_stack(means)
        )
        return patches | {"patch": [size * stretch, size]}


class Snapshots:
    """The snapshots that were used last, shared by all requests."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple, Snapshot] = {}

    @contextmanager
    def current(self, atlas: Store, orchard: str, survey: str | None) -> Iterator[Snapshot | None]:
        """Lend an up-to-date snapshot to one request at a time, or None if there is no map."""
        identity = maps.map_identity(atlas, orchard)
        if identity is None:
            yield None
            return
        key = identity, orchard, survey
        with self._lock:
            self._kept[key] = snapshot = self._kept.pop(key, None) or Snapshot(
                atlas, orchard, survey
            )
            if len(self._kept) > MOST_SNAPSHOTS:
                del self._kept[next(iter(self._kept))]
            snapshot.catch_up(atlas)
            yield snapshot


def _columns(
    lon: np.ndarray, lat: np.ndarray, status: np.ndarray, changed: np.ndarray, measures: np.ndarray
) -> dict[str, Any]:
    known = np.where(np.isfinite(measures), measures.round(2), np.array(None))
    return {
        "lon": lon.round(7).tolist(),
        "lat": lat.round(7).tolist(),
        "status": status.tolist(),
        "changed": changed.astype(int).tolist(),
        **dict(zip(MEASURES, known.T.tolist(), strict=True)),
    }


def row_ends(trees: list[Tree]) -> list[dict[str, Any]]:
    """Give each row's block and name, and the (lon, lat) of its first and last trees."""
    rows: dict[tuple, list[Tree]] = {}
    for tree in trees:
        rows.setdefault((tree.block, tree.row), []).append(tree)
    return [
        {
            "block": block,
            "row": row,
            "ends": [
                (end.lon, end.lat)
                for end in (pick(own, key=lambda t: t.position) for pick in (min, max))
            ],
        }
        for (block, row), own in rows.items()
    ]


def _row_labels(trees: list[Tree]) -> list[dict[str, Any]]:
    rows = row_ends(trees)
    return rows if len(rows) <= MOST_ROW_LABELS else []
