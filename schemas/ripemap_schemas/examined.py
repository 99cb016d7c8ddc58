"""What the query's UDF hands to the sink, and the receipt that comes of it."""

import hashlib
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags, Record

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FRUIT_MODEL_NAME = "fruit"
FRUIT_KEYS = ("x", "y", "r", "score", "ripeness")
FEATURE_LAYOUT = [("xy", "<f4", 2), ("descriptor", "u1", 32)]
Flaw = Literal["blurred", "too dark", "too bright", "false colour", "thermal", "spherical"]


def photo_id_of(original: bytes) -> str:
    return hashlib.sha256(original).hexdigest()


def unpack_fruit(packed: bytes | None) -> "NDArray[np.float64]":
    """A finding's `fruit` as rows of `FRUIT_KEYS`."""
    # A drone has no NumPy, and no fruit to unpack.
    import numpy as np

    return np.frombuffer(packed or b"", "<f4").reshape(-1, len(FRUIT_KEYS)).astype(float)


class Label(Record):
    index: int
    label: str
    score: float


class Prediction(Record):
    """What one model made of one photo."""

    model: str
    version: str
    labels: list[Label] = []
    counts: str | None = Field(default=None, description="What a detector counts, if it says")
    fruit_mm: float | None = None
    fruit_px: float | None = None
    highest_m: float | None = Field(default=None, description="From which fruit would be resolved")
    flaw: Flaw | None = None
    every_pixel: bool = Field(default=False, description="Or only where the picture is not plain")
    fruit: bytes | None = Field(
        default=None,
        description="Little-endian float32 rows of x, y, radius, score and ripeness, in the "
        "original's pixels. None if the photo was not searched.",
    )


class ExaminedPhoto(Record):
    """One message, examined. It has a `reason` if it is rejected, and then no `tags`."""

    photo_id: str
    size_bytes: int
    envelope: Envelope
    tags: PhotoTags | None = None
    predictions: list[Prediction] = []
    features: bytes | None = Field(default=None, description="Records of FEATURE_LAYOUT")
    preview: bytes | None = None
    reason: str | None = None

    @classmethod
    def of_nothing(cls, envelope: Envelope) -> "ExaminedPhoto":
        return cls(photo_id=photo_id_of(b""), size_bytes=0, envelope=envelope)


class ReceivedPhoto(Record):
    """Evidence, and where in Kafka its message stood."""

    topic: str
    partition: int
    offset: int
    drone: str | None
    sent_at: float | None = Field(default=None, description="Kafka's timestamp, in seconds")
    examined: ExaminedPhoto

    @property
    def name(self) -> str:
        return self.examined.envelope.name or f"{self.topic}/{self.partition}/{self.offset}"


class Receipt(Record):
    sent: int = 0
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
