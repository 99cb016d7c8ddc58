"""Turn recorded evidence into answers. One `Deriver` at a time works on an orchard."""

import time
import warnings
from functools import lru_cache
from itertools import compress

import cv2

from ripemap_atlas.placing import Placer
from ripemap_atlas.store import answers, flights, maps, pending, surveys, trees
from ripemap_atlas.store.alignments import align_flight
from ripemap_atlas.store.base import Store
from ripemap_schemas.cores import in_parallel

# A tree is fused again at each step that shows it, so with nothing live the steps are long.
PHOTOS_PER_STEP, PHOTOS_PER_FINAL_STEP = 64, 192
QUIET_S = 60.0
LIVE_WINDOW_PHOTOS = 40
# Provisional alignment is done again at the end, so it gets only this share of the time.
LIVE_TIME_SHARE = 0.05
FIRST_LIVE_WAIT_S = 10.0
MAPS_KEPT = 32


def writer_of(orchard: str) -> str:
    """The name to claim before deriving an orchard, or changing its map."""
    return f"writer of {orchard}"


def orchards_behind(atlas: Store, align: bool, final: bool) -> list[str]:
    """Those with work to do. `final` does not wait for flights to go quiet."""
    due = flights.orchards_quiet_since(atlas, _quiet_since(final)) if align else []
    return sorted({*due, *pending.orchards_waiting(atlas)})


def _quiet_since(final: bool) -> float:
    return float("inf") if final else time.time() - QUIET_S


class Deriver:
    def __init__(self, atlas: Store, align: bool = True) -> None:
        self._atlas, self._align = atlas, align
        self._placer_as_of = lru_cache(MAPS_KEPT)(self._load_placer)
        self._next_live_at = time.monotonic() + FIRST_LIVE_WAIT_S
        self._aligned_live: dict[flights.FlightKey, float] = {}

    def _load_placer(self, orchard: str, _edition: object) -> Placer:
        varieties = surveys.load_varieties(self._atlas, orchard)
        return Placer(maps.load_map(self._atlas, orchard), varieties)

    def _placer(self, orchard: str) -> Placer:
        return self._placer_as_of(orchard, maps.edition(self._atlas, orchard))

    def step(self, final: bool = False) -> bool:
        """Do the next piece of work in each orchard. Returns whether there was any."""
        behind = orchards_behind(self._atlas, self._align, final)
        for orchard in behind:
            self.step_in(orchard, final)
        return bool(behind)

    def step_in(self, orchard: str, final: bool) -> bool:
        if self._align and self._settle(orchard, _quiet_since(final)):
            return True
        if self._align and not final:
            self._align_live(orchard)
        return self._place(orchard, PHOTOS_PER_FINAL_STEP if final else PHOTOS_PER_STEP)

    def finish(self) -> None:
        """Bring every answer up to date with the evidence."""
        while self.step(final=True):
            pass

    def _place(self, orchard: str, most: int = PHOTOS_PER_STEP) -> bool:
        tickets, photos = pending.waiting_photos(self._atlas, orchard, most)
        if not photos:
            return False
        placements = in_parallel(self._placer(orchard).place, photos)
        with self._atlas.writing():
            self._atlas.lock(f"orchard {orchard}")
            # A photo that has changed meanwhile, or left this orchard, has a new ticket.
            placements = list(compress(placements, pending.clear(self._atlas, tickets)))
            touched = answers.replace_placements(self._atlas, placements)
            # A photo that was sent again for this orchard leaves views in another.
            others = {name for name, _, _ in touched.trees | touched.cells} - {orchard}
            self._atlas.lock(*(f"orchard {name}" for name in others))
            answers.update_cells(self._atlas, touched.cells)
            rules = {name: self._placer(name).varieties for name in {orchard, *others}}
            trees.update_trees(self._atlas, touched.trees, rules)
        return True

    def _try_to_align(self, key: flights.FlightKey, latest: int | None = None) -> None:
        try:
            align_flight(self._atlas, key, self._placer(key[0]).orchard, latest)
        except (ArithmeticError, RuntimeError, ValueError, cv2.error) as error:
            # Raised, it would stop the stream, and again at each restart.
            warnings.warn(
                f"{key[2]} could not be aligned, and is placed by its tags: {error}", stacklevel=1
            )

    def _settle(self, orchard: str, quiet_since: float) -> bool:
        """Solve afresh one flight that has gone quiet."""
        for key, changed_at in flights.unsettled(self._atlas, orchard):
            if changed_at <= quiet_since:
                self._try_to_align(key)
                flights.mark_settled(self._atlas, key, changed_at)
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
            self._place(orchard)
            self._next_live_at = started + (time.monotonic() - started) / LIVE_TIME_SHARE
