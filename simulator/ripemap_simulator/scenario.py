"""The options of a simulation: its orchard, its flight and the errors in its tags."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from ripemap_schemas.photo import Latitude, Longitude, Record


class Errors(Record):
    """The size of each error in the tags. Each drone draws its own direction or sign."""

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
    row_spacing_m: float = Field(default=3.5, ge=2, le=8)
    tree_spacing_m: float = Field(default=1.0, ge=0.5, le=5)
    gap_share: float = Field(default=0.06, ge=0, le=0.5)
    slope: float = Field(default=0.0, ge=0, le=0.3, description="Rise over run, along the rows")
    lon: Longitude = 11.28
    lat: Latitude = Field(default=46.41, ge=-80, le=80)
    drones: int = Field(default=2, ge=1, le=200)
    view: Literal["oblique", "down"] = "oblique"
    height_m: float = Field(default=10.0, ge=5, le=120)
    overlap: float = Field(default=0.7, ge=0, le=0.95)
    width_px: int = Field(default=4000, ge=320, le=9000)
    distortion: float = Field(default=-0.08, ge=-0.2, le=0.1, description="The lens's k1")
    blur_px: float = Field(default=0.0, ge=0, le=50)
    errors: Errors = Errors()
    textures: Path | None = None
    """The folder of data sets that leaves and fruit are cut from, if they are not drawn."""
