"""Turn recorded evidence into answers. One `Deriver` at a time works on an atlas."""

import time
import warnings

import cv2

from ripemap_atlas.placing import Placer
from ripemap_atlas.store import answers, flights, maps, pending, surveys, trees
from ripemap_atlas.store.alignments import align_flight
from ripemap_atlas.store.geopackage import GeoPackage

PHOTOS_PER_STEP = 64
QUIET_S = 60.0
LIVE_WINDOW_PHOTOS = 40
# Provisional alignment is done again at the end, so it gets only this share of the time.
LIVE_TIME_SHARE = 0.05
FIRST_LIVE_WAIT_S = 10.0


class Deriver:
    def __init__(self, atlas: GeoPackage, align: bool = True) -> None:
        self._atlas, self._align = atlas, align
        self._placers: dict[str, Placer] = {}
        self._next_live_at = time.monotonic() + FIRST_LIVE_WAIT_S
        self._aligned_live: dict[flights.FlightKey, float] = {}

    def _placer(self, orchard: str) -> Placer:
        if orchard not in self._placers:
            varieties = surveys.load_varieties(self._atlas, orchard)
            self._placers[orchard] = Placer(maps.load_map(self._atlas, orchard), varieties)
        return self._placers[orchard]

    def step(self) -> bool:
        """Do the next piece of work. Returns whether there was any."""
        return self._settle(time.time() - QUIET_S) or self._align_live() or self._place()

    def finish(self) -> None:
        """Bring every answer up to date with the evidence."""
        while self._settle(float("inf")) or self._place():
            pass

    def _place(self) -> bool:
        tickets, photos = pending.waiting_photos(self._atlas, PHOTOS_PER_STEP)
        if not photos:
            return False
        placements = [self._placer(photo.orchard).place(photo) for photo in photos]
        with self._atlas.writing():
            touched = answers.replace_placements(self._atlas, placements)
            answers.update_cells(self._atlas, touched.cells)
            rules = {name: self._placer(name).varieties for name, _, _ in touched.trees}
            trees.update_trees(self._atlas, touched.trees, rules)
            pending.clear(self._atlas, tickets)
        return True

    def _try_to_align(self, key: flights.FlightKey, latest: int = -1) -> None:
        try:
            align_flight(self._atlas, key, self._placer(key[0]).orchard, latest)
        except (ArithmeticError, RuntimeError, ValueError, cv2.error) as error:
            # Raised, it would stop the stream, and again at each restart.
            warnings.warn(
                f"{key[2]} could not be aligned, and is placed by its tags: {error}", stacklevel=1
            )

    def _settle(self, quiet_since: float) -> bool:
        """Solve afresh one flight that has gone quiet."""
        for key, changed_at in flights.unsettled(self._atlas) if self._align else ():
            if changed_at <= quiet_since:
                self._try_to_align(key)
                flights.mark_settled(self._atlas, key, changed_at)
                self._aligned_live.pop(key, None)
                return True
        return False

    def _align_live(self) -> bool:
        """Align the latest photos of the flight that has waited longest for it."""
        started = time.monotonic()
        if not self._align or started < self._next_live_at:
            return False
        behind = [
            (self._aligned_live.get(key, 0), key, at) for key, at in flights.unsettled(self._atlas)
        ]
        _, key, changed_at = min(
            (each for each in behind if each[0] != each[2]), default=(0, None, 0)
        )
        if key is None:
            return False
        self._try_to_align(key, LIVE_WINDOW_PHOTOS)
        self._aligned_live[key] = changed_at
        self._place()
        self._next_live_at = started + (time.monotonic() - started) / LIVE_TIME_SHARE
        return True
