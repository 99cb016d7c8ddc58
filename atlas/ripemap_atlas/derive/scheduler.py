"""Turn recorded evidence into answers. One `Deriver` at a time works on an orchard."""

import time
import warnings
from collections.abc import Sequence
from functools import lru_cache

from ripemap_atlas.counting.georeferencing import Georeferencer
from ripemap_atlas.derive.aligning import align_flight
from ripemap_atlas.derive.figures import update_figures
from ripemap_atlas.derive.orchards import load_map, load_varieties
from ripemap_atlas.records import FlightKey, GeoreferencedPhoto
from ripemap_atlas.store import answers, flights, maps, pending, photos
from ripemap_atlas.store.base import Row, Store
from ripemap_common.cores import in_parallel
from ripemap_common.errors import RipemapError

# A tree is fused again at each step that shows it, so with nothing live the steps are long.
PHOTOS_PER_STEP, PHOTOS_PER_FINAL_STEP = 64, 192
QUIET_S = 60.0
LIVE_WINDOW_PHOTOS = 40
# Provisional alignment is done again at the end, so it gets only this share of the time.
LIVE_TIME_SHARE = 0.05
FIRST_LIVE_WAIT_S = 10.0
MAPS_KEPT = 32
LONGEST_REASON = 300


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
        self._aligned_live: dict[FlightKey, float] = {}

    def _load_placer(self, orchard: str, _edition: object) -> Georeferencer:
        varieties = load_varieties(self._atlas, orchard)
        return Georeferencer(load_map(self._atlas, orchard), varieties)

    def _placer(self, orchard: str) -> Georeferencer:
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

    def finish_orchard(self, orchard: str) -> None:
        while self.step_in(orchard, final=True):
            pass

    def _place(self, orchard: str, most: int = PHOTOS_PER_STEP) -> bool:
        """Place the photos at the head of the queue, and update the trees and cells they show."""
        atlas = self._atlas
        with atlas.reading():
            tickets = pending.first_tickets(atlas, orchard, most)
            stored = [photos.photo_rows(atlas, ticket.photo) for ticket in tickets]
        if not tickets:
            return False
        georeferencer = self._placer(orchard)
        outcomes = in_parallel(lambda rows: _try_to_place(georeferencer, *rows), stored)
        touched = answers.Touched(set(), set())
        with atlas.writing():
            atlas.lock(f"orchard {orchard}")
            for ticket, outcome in zip(tickets, outcomes, strict=True):
                # A photo that has changed meanwhile, or left this orchard, has a new ticket.
                if not pending.clear(atlas, ticket.ticket):
                    continue
                if isinstance(outcome, GeoreferencedPhoto):
                    answers.save_placement(atlas, outcome, touched)
                else:
                    answers.save_failure(atlas, ticket.photo, outcome, touched)
            # A photo that was sent again for this orchard leaves views in another.
            others = {name for name, _, _ in touched.trees | touched.cells} - {orchard}
            atlas.lock(*(f"orchard {name}" for name in others))
            update_figures(atlas, touched, lambda name: self._placer(name).varieties)
        return True

    def _try_to_align(self, key: FlightKey, latest: int | None = None) -> str | None:
        """Align a flight. Returns why that failed, since raising would stop every restart too."""
        try:
            align_flight(self._atlas, key, self._placer(key.orchard).orchard, latest)
        except (RipemapError, MemoryError):
            raise
        except Exception as error:
            if latest is None:
                warnings.warn(f"{key.flight} could not be aligned: {_reason(error)}", stacklevel=1)
            return _reason(error)
        return None

    def _settle(self, orchard: str, quiet_since: float) -> bool:
        """Solve afresh one flight that has gone quiet."""
        for key, changed_at in flights.unsettled(self._atlas, orchard):
            if changed_at <= quiet_since:
                failure = self._try_to_align(key)
                with self._atlas.writing():
                    self._atlas.lock(f"orchard {orchard}")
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
            self._place(orchard)
            self._next_live_at = started + (time.monotonic() - started) / LIVE_TIME_SHARE


def _try_to_place(
    georeferencer: Georeferencer, row: Row, predictions: Sequence[Row]
) -> GeoreferencedPhoto | str:
    """Place a photo, or say why that failed, so that one photo cannot stop the rest."""
    try:
        return georeferencer.place(photos.parse_photo(row, predictions))
    except MemoryError:
        raise
    except Exception as error:
        return _reason(error)


def _reason(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:LONGEST_REASON]
