"""The options of a simulation: its orchard, its flight and the errors in its tags."""

import datetime
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ripemap_schemas.photo import Latitude, Longitude, Record

Form = Literal["spindle", "wall", "round", "v_trellis"]
GroundCover = Literal["green", "dry", "red_soil"]
# On this day half of the fruit is ripe, and none has been picked.
MID_HARVEST = datetime.date(2026, 9, 14)
# The usual metres between the rows of each form, and between its trees.
SPACINGS_M: dict[Form, tuple[float, float]] = {
    "spindle": (3.5, 1.0),
    "wall": (3.3, 0.9),
    "round": (5.0, 4.2),
    "v_trellis": (3.6, 0.9),
}


def _usual_spacing(axis: int) -> Callable[[dict[str, Any]], float]:
    return lambda fields: SPACINGS_M[fields.get("form", "spindle")][axis]


class Errors(Record):
    """The size of each error in the tags. Each take-off draws its own direction or sign."""

    gps_offset_m: float = Field(default=0.0, ge=0)
    gps_drift_m: float = Field(default=0.0, ge=0)
    yaw_deg: float = Field(default=0.0, ge=0)
    height_m: float = Field(default=0.0, ge=0)

    @property
    def is_rtk(self) -> bool:
        """Whether positions have no offset and no drift, as with RTK GPS."""
        return self.gps_offset_m == self.gps_drift_m == 0


# What `--ordinary` takes for a drone without RTK.
ORDINARY_ERRORS = Errors(gps_offset_m=2.5, gps_drift_m=0.5, yaw_deg=3, height_m=1)


class Scenario(Record):
    """Everything that decides a simulated flight. The same scenario gives the same photos."""

    seed: int = Field(default=0, ge=0)

    rows: int = Field(default=6, ge=1, le=60)
    trees_per_row: int = Field(default=24, ge=2, le=200)
    form: Form = "spindle"
    row_spacing_m: float = Field(default_factory=_usual_spacing(0), ge=2, le=8)
    tree_spacing_m: float = Field(default_factory=_usual_spacing(1), ge=0.5, le=8)
    gap_share: float = Field(default=0.02, ge=0, le=0.5)
    fruit_per_tree: int | None = Field(default=None, ge=20, le=800)
    """The mean crop at mid-harvest. By default it is the usual crop of the form."""
    fruit_mm: float = Field(default=70.0, ge=30, le=120)
    """The mean diameter at mid-harvest."""
    fallen_share: float = Field(default=0.05, ge=0, le=0.5)
    """The share of all fruit that lies on the ground at mid-harvest."""
    tape_share: float = Field(default=0.08, ge=0, le=1)
    """The share of trees that are marked with red or orange tape."""
    textures: Path | None = None
    """The folder of data sets that leaves and fruit are cut from, if they are not drawn."""

    lon: Longitude = 11.28
    lat: Latitude = Field(default=46.41, ge=-80, le=80)
    bearing_deg: float | None = Field(default=None, ge=0, le=360)
    """The direction of the rows, clockwise from north. By default the seed decides it."""
    ground: GroundCover = "green"
    slope: float = Field(default=0.0, ge=0, le=0.3, description="Rise over run, along the rows")
    cross_slope: float = Field(default=0.0, ge=-0.3, le=0.3)
    """Rise over run, from each row to the next."""
    hills_m: float = Field(default=0.0, ge=0, le=4)
    """About how far the ground rolls above and below its slope."""
    map_heights: bool | None = None
    """Whether the map gives each tree's height. By default it does unless the ground is level."""

    date: datetime.date = MID_HARVEST
    sun_elevation_deg: float = Field(default=48.0, ge=15, le=90)
    sun_azimuth_deg: float = Field(default=160.0, ge=0, le=360)
    cloud: float = Field(default=0.1, ge=0, le=1)
    """From a clear sun at 0 to an overcast sky, with no shadows, at 1."""
    wind_m: float = Field(default=0.01, ge=0, le=0.2)
    """How far a branch's tip sways from its place of rest, as a root mean square."""

    drones: int = Field(default=2, ge=1, le=200)
    view: Literal["oblique", "down"] = "oblique"
    height_m: float = Field(default=10.0, ge=5, le=120)
    """Above the ground under the trees in view, or without terrain-following above the highest."""
    terrain_following: bool = True
    overlap: float = Field(default=0.7, ge=0, le=0.95)
    launch_m: float = Field(default=0.0, ge=-200, le=200)
    """The height of the first take-off above the ground at the first tree."""
    battery_swaps: int = Field(default=0, ge=0, le=20)
    """How many times each drone lands and takes off again."""
    swap_rise_m: float = Field(default=0.0, ge=-50, le=50)
    """How much higher each take-off is than the one before."""

    width_px: int = Field(default=4000, ge=320, le=9000)
    focal_35mm: float = Field(default=29.4, ge=24, le=80)
    """The true focal length. Its tag is rounded to a whole number."""
    distortion: float = Field(default=-0.08, ge=-0.2, le=0.1, description="The lens's k1")
    lens_data: bool = True
    """Whether the tags hold the lens's calibration, or only its 35 mm figure."""
    exposure_stops: float = Field(default=0.15, ge=0, le=2)
    """The standard deviation of exposure from photo to photo."""
    blur_px: float = Field(default=0.0, ge=0, le=50)
    errors: Errors = Errors()

    @property
    def is_level(self) -> bool:
        return self.slope == self.cross_slope == self.hills_m == 0
