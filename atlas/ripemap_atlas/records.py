"""The typed records that pass between the store and the algorithms."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import shapely
from numpy.typing import NDArray

from ripemap_schemas.examined import Prediction
from ripemap_schemas.photo import Lens, PhotoTags, Record

MAP_COLUMNS = [
    "tree_id",
    "row",
    "block",
    "position",
    "variety",
    "height_m",
    "width_m",
    "ground_m",
    "lon",
    "lat",
]
"""The columns of a map's table of trees."""
Place = tuple[str, str, str]
"""Orchard, survey, and the id of a tree or cell."""
# Surveys further apart than this show different crops, wherever the season starts.
LONGEST_GAP_IN_SEASON_S = 180 * 24 * 3600
SCALE_UNKNOWN = "no fruit was found, but it may have been sought at the wrong size"
"""The note on a tree whose photos were all searched at a scale that nothing confirmed."""
Doubt = Literal["no_landmark", "untied", "height", "untracked", "map"]
"""Why a photo's fruit may not be on the right trees.

`no_landmark`: rows repeat, and no row end or gap tells one tree from the next.
`untied`: the photo shares too little with others to correct its tags.
`height`: it is untied, and the size of its fruit contradicts the height in its tags.
`untracked`: it is tied, but its fruit does not line up with that in other photos.
`map`: the fruit was measured, and does not hang where the map has trees.
"""


class FlightKey(NamedTuple):
    """What tells one flight of an atlas from all others."""

    orchard: str
    survey: str
    flight: str


class Flight(NamedTuple):
    """One drone's photos with no long gap. Its times are by the camera's clock."""

    key: FlightKey
    drone: str
    named_flight: str | None
    named_survey: str | None
    """This and `named_flight` are the names that the user gave, if any."""
    first_at: str | None
    first_s: float | None
    last_s: float | None
    alignment_failure: str | None = None


class Tree(NamedTuple):
    """A tree of the map, with its figures in one survey.

    `status` is the one that the grower is told, and `colour_status` the one that the fruit alone
    gives, before holds and picks. Unless `sure_of` is "tree", the fruit may be a neighbour's, and
    holds only in the sum of the row or block. Each `_low` and `_high` bounds a 90% interval, and
    that of `fruit` is of the fruit that the photos could show. `fallen` is the fruit on the ground
    around it. Figures that an earlier release counted have none of these five.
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
    fruit_low: float | None = None
    fruit_high: float | None = None
    ripe_share_low: float | None = None
    ripe_share_high: float | None = None
    fallen: float | None = None


class TreeView(NamedTuple):
    """What one photo shows of one tree. `view` is None if the photo could not count it."""

    view: bytes | None
    points: bytes
    confidence: float
    row_confidence: float
    flight: str
    taken_at: str | None
    clock_s: float | None
    doubt: Doubt | None = None


class TreeFigures(NamedTuple):
    """A tree's figures in one survey. Those of the fruit are None if no photo could count it.

    `sure_of` is "tree", "row" or "block": the smallest of them that its fruit surely belongs to.
    Each `_low` and `_high` bounds a 90% interval. `fallen` is the fruit on the ground around it.
    """

    views: int
    seen_at: str | None
    seen_s: float | None
    fruit: float | None = None
    ripe_share: float | None = None
    sides: int | None = None
    confidence: float | None = None
    sure_of: str | None = None
    status: str = "unclear"
    note: str | None = None
    fruit_low: float | None = None
    fruit_high: float | None = None
    ripe_share_low: float | None = None
    ripe_share_high: float | None = None
    fallen: float | None = None
    doubt: Doubt | None = None


class CellFigures(NamedTuple):
    """A grid cell's figures in one survey. `fruit` is that of an average view of all of it."""

    views: int
    fruit: float | None
    ripe_share: float | None
    label: str | None


class CellView(NamedTuple):
    """What one photo shows of one grid cell, of which it covers `share`."""

    share: float
    label: str | None
    fruit: int | None
    ripe: int | None


class DroneCount(NamedTuple):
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


class Pick(NamedTuple):
    """A mark that the fruit which a survey saw on a tree was picked. Old marks have no day."""

    tree_id: str
    survey: str
    day: date | None


class Hold(NamedTuple):
    """What a block's latest readings say. `reason` is None if it is fit to pick."""

    block: str | None
    day: date | None
    reason: str | None


class Measured(Record):
    """What alignment measured around a photo that is tied to others."""

    group: str
    """Names the photos that were reconstructed together, and so share their tracks."""
    height_m: float
    slope: list[float]
    """With `height_m`, the plane of the ground in view: its rise to the east and to the north."""
    canopy_m: float | None
    """The height of the trees in view."""
    is_distinct: bool
    """False if an earlier photo was taken from the same place."""
    doubt: Doubt | None


class Correction(Record):
    """What alignment adds to the pose in a photo's tags, and its confidence in the result."""

    shift_m: list[float]
    """East, north and up."""
    turn: list[float]
    """A rotation vector about the same axes, in radians."""
    sigma_m: float
    sigma_deg: float
    tree_confidence: float | None = None
    """The chance that it lies on the right trees; None if it was not laid on the map."""
    row_confidence: float | None = None
    tied_to: int = 0
    lens: Lens | None = None
    """The refined lens, in place of the one in the tags."""
    measured: Measured | None = None

    def moved(self) -> tuple[float, float]:
        """Give how far it moves the camera, in metres, and turns it, in degrees clockwise."""
        return round(float(np.linalg.norm(self.shift_m[:2])), 2), round(
            -float(np.degrees(self.turn[2])), 1
        )


@dataclass(frozen=True)
class StoredPhoto:
    """A photo as the atlas keeps it: its tags, its predictions, and what alignment found."""

    fid: int
    photo_id: str
    orchard: str
    flight: str
    survey: str
    tags: PhotoTags
    predictions: list[Prediction]
    correction: Correction | None = None
    tracks: bytes | None = None

    @property
    def lon_lat(self) -> NDArray[np.float64]:
        """The position in its tags, as one (lon, lat) row."""
        return np.array([[self.tags.pose.lon, self.tags.pose.lat]], float)


class MatchColumns(TypedDict, total=False):
    """The trees of some points. A name is None where it is in doubt."""

    tree_id: list[str | None]
    row: list[str | None]
    block: list[str | None]
    confidence: list[float]


class DetectionColumns(MatchColumns, total=False):
    """Some of a photo's detections. A label has no `x`, `y`, `r` or `ripeness`."""

    model: list[str]
    model_version: list[str]
    label: list[str]
    score: list[float]
    lon_lat: NDArray[np.float64]
    sigma_m: list[float]
    x: list[float]
    y: list[float]
    r: list[float]
    ripeness: list[float]
    fallen: list[int | None]
    """1 on the ground, 0 hanging, None if that is not known."""
    track: list[int | None]
    """The same for one fruit's detections within a flight; None if only one photo shows it."""


class TreeViewColumns(TypedDict, total=False):
    """A photo's `TreeView` of each tree that it shows."""

    tree_id: list[str]
    view: list[bytes | None]
    points: list[bytes]
    confidence: list[float]
    row_confidence: list[float]
    doubt: list[Doubt | None]


class CellViewColumns(TypedDict, total=False):
    """A photo's `CellView` of each grid cell under it."""

    cell: list[str]
    share: list[float]
    label: list[str | None]
    fruit: list[int]
    ripe: list[int]


@dataclass
class GeoreferencedPhoto:
    """Where a photo lies and what it shows there. It goes by columns, to be stored in bulk."""

    photo: StoredPhoto
    footprint: shapely.Polygon | None = None
    sigma_m: float = 0.0
    detections: list[DetectionColumns] = field(default_factory=list)
    tree_views: TreeViewColumns = field(default_factory=lambda: TreeViewColumns())
    cell_views: CellViewColumns = field(default_factory=lambda: CellViewColumns())


def day_of(taken_at: str | None) -> date | None:
    """Give the local day of an ISO 8601 time."""
    return datetime.fromisoformat(taken_at).date() if taken_at else None


class PhotoGroup(NamedTuple):
    """Photos that share a trouble: its cause, how many they are, and the name of one."""

    cause: str
    photos: int
    example: str


class PhotoShortfalls(NamedTuple):
    """Why some of a survey's photos counted no fruit, or have tags that are in doubt."""

    unaimed: int
    """Those that lack a height, heading, pitch or lens."""
    unscaled: int
    """Those from no higher than the launch point, whose picture gave no scale either."""
    too_high: int
    fruit_px: float | None
    highest_m: float | None
    """A fruit's mean width in those that are too high, and the height that would have done."""
    flaws: list[PhotoGroup]
    notes: list[PhotoGroup]


class RowCoverage(NamedTuple):
    """How many of a row's trees one survey missed, or counted with some doubt.

    A row has one of these for each `doubt` among its trees. That is None for trees that are not in
    doubt, and for those that an earlier release counted.
    """

    block: str | None
    row: str
    doubt: Doubt | None
    trees: int
    not_seen: int
    not_counted: int
    one_side: int
    in_doubt: int
