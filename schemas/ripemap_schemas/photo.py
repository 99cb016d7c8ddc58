"""Define a photo's pose, lens and tags: where it was taken from, and with what camera."""

import math
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ripemap_common.limits import LONGEST_KEY

Longitude = Annotated[float, Field(ge=-180, le=180)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Angle = Annotated[float, Field(ge=-360, le=360)]
LOWEST_M, HIGHEST_M = -12_000, 50_000
Height = Annotated[float, Field(ge=LOWEST_M, le=HIGHEST_M)]
FocalLength = Annotated[float, Field(ge=5, le=5000)]
PictureKind = Literal["false colour", "thermal", "spherical"]
# This error is assumed along each axis for a receiver without RTK. It is a judgement.
ORDINARY_GPS_SIGMA_M = 2.5
METRES_PER_DEGREE = 111_195
NO_POSITION = "no GPS position in its tags"


class Record(BaseModel):
    """The base of all records. They are immutable, and refuse NaN and infinity."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Pose(Record):
    """A camera's position and attitude, in degrees and metres. What is not known is None."""

    lon: Longitude | None = None
    lat: Latitude | None = None
    altitude_m: Height | None = Field(default=None, description="Above sea level or the ellipsoid")
    height_m: Height | None = Field(default=None, description="Above the take-off point")
    yaw: Angle | None = Field(default=None, description="Clockwise from true north")
    pitch: Angle | None = Field(default=None, description="0 is level, -90 straight down")
    roll: Angle | None = Field(default=None, description="Positive with the right side down")
    mount: Literal["gimbal", "fixed"] = Field(
        default="gimbal",
        description="A gimbal rolls about the line of sight, an airframe about its nose",
    )
    sigma_m: Annotated[float, Field(gt=0, le=10_000)] | None = Field(
        default=None, description="Standard deviation of the position along each horizontal axis"
    )
    source: Literal["tags", "log", "rtk"] = "tags"

    @property
    def rank(self) -> int:
        """Rank the pose by its source, the more exact the higher: tags, then a log, then RTK."""
        return ("tags", "log", "rtk").index(self.source)

    def metres_from(self, other: "Pose") -> float:
        """Give the horizontal distance to another pose, or NaN if either has no position.

        It uses the equirectangular approximation, which is good to half a percent nearby.
        """
        if self.lon is None or self.lat is None or other.lon is None or other.lat is None:
            return math.nan
        east = math.remainder(self.lon - other.lon, 360) * math.cos(math.radians(self.lat))
        return METRES_PER_DEGREE * math.hypot(east, self.lat - other.lat)

    def filled_from(self, other: "Pose") -> "Pose":
        """Give this pose, with its missing values taken from `other`."""
        known = self.model_dump(exclude_none=True)
        if self.pitch is None and other.pitch is not None:
            del known["mount"]
        # Below the take-off point, a height says nothing of the ground.
        if other.height_m is not None and known.get("height_m", 1) <= 0:
            del known["height_m"]
        return other.model_copy(update=known)


class Lens(Record):
    """A camera's intrinsics in OpenCV's pinhole model, in pixels of the sensor's own frame."""

    focal_x: float = Field(gt=0.01, lt=1e9)
    focal_y: float = Field(gt=0.01, lt=1e9)
    offset_x: float = Field(default=0.0, description="Of the principal point from the middle")
    offset_y: float = 0.0
    distortion: list[float] = Field(
        default=[0.0] * 5, min_length=5, max_length=5, description="k1, k2, p1, p2, k3"
    )
    quarter_turns: int = Field(
        default=0, ge=0, le=3, description="Clockwise, from the sensor to the upright picture"
    )


class PhotoTags(Record):
    """What a photo says about itself."""

    width: int = Field(gt=0, lt=2**16, description="Of the upright picture")
    height: int = Field(gt=0, lt=2**16)
    orientation: int = Field(default=1, ge=1, le=8)
    camera: str | None = None
    serial: str | None = None
    taken_at: str | None = Field(
        default=None, description="ISO 8601; with an offset only if one is known"
    )
    pose: Pose = Pose()
    lens: Lens | None = None
    kind: PictureKind | None = Field(default=None, description="None for an ordinary photo")
    notes: list[Annotated[str, Field(max_length=300)]] = Field(
        default=[],
        max_length=20,
        description="Doubts about the tags, each a sentence that is the same for every such photo",
    )

    @field_validator("taken_at")
    @classmethod
    def _is_a_moment(cls, text: str | None) -> str | None:
        if text is not None and not (
            len(text) <= 40 and 1970 <= datetime.fromisoformat(text).year < 3000
        ):
            raise ValueError("not a time between 1970 and 3000")
        return text

    @property
    def clock_s(self) -> float | None:
        """Give the photo's time in Unix seconds. A clock without a zone is read as UTC."""
        if self.taken_at is None:
            return None
        moment = datetime.fromisoformat(self.taken_at)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    @property
    def drone(self) -> str:
        """Name the drone by its camera and serial number."""
        return " ".join(filter(None, (self.camera, self.serial)))[:LONGEST_KEY] or "unknown"
