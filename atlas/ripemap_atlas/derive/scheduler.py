"""Decide which of the steps in `steps.py` runs next, so that answers keep up with the photos."""

import time
import warnings
from functools import lru_cache

from ripemap_atlas.counting.georeferencing import Georeferencer
from ripemap_atlas.derive.orchards import load_map, load_varieties
from ripemap_atlas.derive.steps import align_flight, georeference_photos, reason_of
from ripemap_atlas.records import FlightKey
from ripemap_atlas.store import flights, maps, pending
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError

# A tree's views are combined again at each step that shows it, so the final steps are long.
PHOTOS_PER_STEP, PHOTOS_PER_FINAL_STEP = 64, 192
QUIET_S = 60.0
"""A flight that gets no photo for this long is taken to be over, and is aligned as a whole."""
LIVE_WINDOW_PHOTOS = 40
# Live alignment is done again at the end, so it gets only this share of the time.
LIVE_TIME_SHARE = 0.05
FIRST_LIVE_WAIT_S = 10.0
MAPS_KEPT = 32


def writer_of(orchard: str) -> str:
    """Give the name to claim before deriving an orchard, or changing its map."""
    return f"writer of {orchard}"


def orchards_behind(atlas: Store, align: bool, final: bool) -> list[str]:
    """List the orchards that have work to do. `final` does not wait for flights to go quiet."""
    due = flights.orchards_quiet_since(atlas, _quiet_since(final)) if align else []
    return sorted({*due, *pending.orchards_waiting(atlas)})


def _quiet_since(final: bool) -> float:
    return float("inf") if final else time.time() - QUIET_S


class Deriver:
    """Brings an atlas's answers up to date, a piece at a time. An orchard has one at a time."""

    def __init__(self, atlas: Store, align: bool = True) -> None:
        self._atlas, self._align = atlas, align
        self._georeferencer_as_of = lru_cache(MAPS_KEPT)(self._load_georeferencer)
        self._next_live_at = time.monotonic() + FIRST_LIVE_WAIT_S
        self._aligned_live: dict[FlightKey, float] = {}

    def step(self, final: bool = False) -> bool:
        """Do the next piece of work in each orchard. Returns whether there was any."""
        behind = orchards_behind(self._atlas, self._align, final)
        for orchard in behind:
            self.step_in(orchard, final)
        return bool(behind)

    def step_in(self, orchard: str, final: bool) -> bool:
        """Do the next piece of work in one orchard. With `final`, no more photos are expected."""
        if self._align and self._align_a_quiet_flight(orchard, _quiet_since(final)):
            return True
        if self._align and not final:
            self._align_live(orchard)
        return self._georeference(orchard, PHOTOS_PER_FINAL_STEP if final else PHOTOS_PER_STEP)

    def finish(self) -> None:
        """Bring every answer up to date with the evidence."""
        while self.step(final=True):
            pass

    def finish_orchard(self, orchard: str) -> None:
        """Bring one orchard's answers up to date with its evidence."""
        while self.step_in(orchard, final=True):
            pass

    def _align_a_quiet_flight(self, orchard: str, quiet_since: float) -> bool:
        """Align afresh one flight that has gone quiet. Returns whether there was one."""
        for key, changed_at in flights.unsettled(self._atlas, orchard):
            if changed_at > quiet_since:
                continue
            if failure := self._try_to_align(key):
                warnings.warn(f"{key.flight} could not be aligned: {failure}", stacklevel=1)
            with self._atlas.writing():
                self._atlas.lock_orchards(orchard)
                if failure:
                    # Live corrections are provisional, and depend on the order of arrival.
                    flights.forget_alignment(self._atlas, key)
                flights.mark_settled(self._atlas, key, changed_at, failure)
            self._aligned_live.pop(key, None)
            return True
        return False

    def _align_live(self, orchard: str) -> None:
        """Align the latest photos of the flight that has waited longest for it."""
        if (started := time.monotonic()) < self._next_live_at:
            return
        behind = [
            (self._aligned_live.get(key, 0), key, changed_at)
            for key, changed_at in flights.unsettled(self._atlas, orchard)
            if self._aligned_live.get(key) != changed_at
        ]
        if behind:
            _, key, self._aligned_live[key] = min(behind)
            self._try_to_align(key, LIVE_WINDOW_PHOTOS)
            self._georeference(orchard, PHOTOS_PER_STEP)
            self._next_live_at = started + (time.monotonic() - started) / LIVE_TIME_SHARE

    def _try_to_align(self, key: FlightKey, latest: int | None = None) -> str | None:
        """Align a flight. Returns why that failed, since raising would stop every restart too."""
        try:
            align_flight(self._atlas, key, self._georeferencer(key.orchard).orchard, latest)
        except (RipemapError, MemoryError):
            raise
        except Exception as error:
            return reason_of(error)
        return None

    def _georeference(self, orchard: str, most: int) -> bool:
        return georeference_photos(self._atlas, orchard, most, self._georeferencer)

    def _georeferencer(self, orchard: str) -> Georeferencer:
        """Give an orchard's georeferencer, which is kept until its map or its rules change."""
        return self._georeferencer_as_of(orchard, maps.edition(self._atlas, orchard))

    def _load_georeferencer(self, orchard: str, _edition: object) -> Georeferencer:
        return Georeferencer(load_map(self._atlas, orchard), load_varieties(self._atlas, orchard))
