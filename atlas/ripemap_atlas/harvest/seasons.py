"""Divide time into seasons, the twelve months that hold one crop."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import NamedTuple

from ripemap_atlas.records import Tree, day_of

# Midwinter, when no apple or pear hangs on a tree.
NORTHERN_FIRST_MONTH, SOUTHERN_FIRST_MONTH = 1, 7
# A photo that is dated further ahead than this has a wrong clock, and starts no season.
FURTHEST_AHEAD_S = 2 * 365 * 24 * 3600


class Season(NamedTuple):
    """The twelve months from a first day.

    >>> str(season_of(date(2027, 3, 1), latitude=-41)), str(season_of(date(2027, 3, 1), 46))
    ('2026-27', '2027')
    """

    first_day: date

    def __str__(self) -> str:
        year = self.first_day.year
        return str(year) if self.first_day.month == 1 else f"{year}-{(year + 1) % 100:02}"

    @property
    def start_s(self) -> float:
        return datetime(self.first_day.year, self.first_day.month, 1, tzinfo=UTC).timestamp()

    @property
    def end_s(self) -> float:
        return Season(self.first_day.replace(year=self.first_day.year + 1)).start_s

    def has(self, day: date) -> bool:
        return self.first_day <= day < self.first_day.replace(year=self.first_day.year + 1)


def season_of(day: date, latitude: float, first_month: int | None = None) -> Season:
    """Find the season that holds a day. By default it starts in the hemisphere's midwinter."""
    month = first_month or (NORTHERN_FIRST_MONTH if latitude >= 0 else SOUTHERN_FIRST_MONTH)
    return Season(date(day.year - (day.month < month), month, 1))


def last_seen_on(trees: Iterable[Tree]) -> date | None:
    """Give the latest day on which any of these trees was seen."""
    return day_of(max((tree.seen_at for tree in trees if tree.seen_at), default=None))
