"""The typed records that pass between the store and the algorithms."""

from datetime import date
from typing import NamedTuple


class FlightKey(NamedTuple):
    orchard: str
    survey: str
    flight: str


class Tree(NamedTuple):
    """A tree of the map, with its figures in one survey.

    `status` is the one that the grower is told, and `colour_status` the one that the fruit alone
    gives, before holds and picks. Unless `sure_of` is "tree", the fruit may be a neighbour's, and
    holds only in the sum of the row or block.
    """

    tree_id: str
    row: str
    block: str | None
    position: int
    variety: str | None
    lon: float
    lat: float
    survey: str | None = None
    status: str = "not_seen"
    colour_status: str = "not_seen"
    fruit: float | None = None
    ripe_share: float | None = None
    sides: int | None = None
    confidence: float | None = None
    sure_of: str | None = None
    seen_at: str | None = None
    held: str | None = None
    """Why its block is held back."""
    status_before: str | None = None
    """Its status in the survey before, if that was of the same season."""


class TreeView(NamedTuple):
    """What one photo shows of one tree. `view` is None if the photo could not count it."""

    view: bytes | None
    points: bytes
    confidence: float
    row_confidence: float
    flight: str
    taken_at: str | None
    clock_s: float | None


class CellView(NamedTuple):
    """What one photo shows of one grid cell, of which it covers `share`."""

    share: float
    label: str | None
    fruit: int | None
    ripe: int | None


class TreeCount(NamedTuple):
    """The fruit that one survey saw on a tree that it matched for sure."""

    tree_id: str
    survey: str
    day: date | None
    fruit: float
    sides: int


class Sample(NamedTuple):
    """What a grower counted and measured on one tree on one day."""

    tree_id: str
    day: date | None = None
    counted: float | None = None
    weight_g: float | None = None
    starch: float | None = None
    firmness_kg: float | None = None
    confirmed: bool = False
    """The grower has checked the count, so it is used however odd it looks."""
    sheet: int = 0
    """Numbers the sheets of an orchard in the order in which they were given."""
    undated: bool = False
    """The sheet gave no date, and `day` is assumed."""

    @property
    def has_reading(self) -> bool:
        return self.starch is not None or self.firmness_kg is not None


class Hold(NamedTuple):
    """What a block's latest readings say. `reason` is None if it is fit to pick."""

    block: str | None
    day: date | None
    reason: str | None
