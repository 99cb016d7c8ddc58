"""Define what the query's UDF hands to the sink, and the receipt that counts the outcomes."""

import hashlib
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags, Record

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FRUIT_MODEL_NAME = "fruit"
FRUIT = "fruit"
"""What a detector of fruit counts, and the label of its detections."""
FRUIT_KEYS = ("x", "y", "r", "score", "ripeness")
# This is the NumPy dtype of one feature: its place in the picture, and its binary descriptor.
FEATURE_LAYOUT = [("xy", "<f4", 2), ("descriptor", "u1", 32)]
Flaw = Literal["blurred", "too dark", "too bright", "false colour", "thermal", "spherical"]


def photo_id_of(original: bytes) -> str:
    """Give a photo's id, which is the SHA-256 of its original bytes."""
    return hashlib.sha256(original).hexdigest()


def pack_fruit(fruit: "NDArray[np.float64]") -> bytes:
    """Pack an array with one column for each of `FRUIT_KEYS` as a prediction holds it."""
    return fruit.astype("<f4").tobytes()


def unpack_fruit(packed: bytes | None) -> "NDArray[np.float64]":
    """Unpack a prediction's `fruit` or `faint`, with one column for each of `FRUIT_KEYS`."""
    # A drone has no NumPy, and no fruit to unpack.
    import numpy as np

    return np.frombuffer(packed or b"", "<f4").reshape(-1, len(FRUIT_KEYS)).astype(float)


class Label(Record):
    """One class that a classifier gave a photo, with its score."""

    index: int
    label: str
    score: float


class Prediction(Record):
    """One model's output for one photo: a classifier's labels, or a detector's fruit."""

    model: str
    version: str
    labels: list[Label] = []
    counts: str | None = Field(default=None, description="What a detector counts, if it says")
    fruit_mm: float | None = None
    fruit_px: float | None = Field(default=None, description="The width that the tags suggest")
    found_px: float | None = Field(
        default=None,
        description="The median width of the clearly detected fruit, in the original's pixels, if "
        "it confirms the scale that the photo was searched at. Otherwise None.",
    )
    highest_m: float | None = Field(default=None, description="From which fruit would be resolved")
    flaw: Flaw | None = None
    every_pixel: bool = Field(default=False, description="Or only where the picture is not plain")
    fruit: bytes | None = Field(
        default=None,
        description="Little-endian float32 rows of x, y, radius, score and ripeness, in the "
        "original's pixels. None if the photo was not searched.",
    )
    faint: bytes | None = Field(
        default=None,
        description="Detections under the threshold, laid out as `fruit` is. They only serve to "
        "confirm a fruit that another photo shows clearly.",
    )


class ExaminedPhoto(Record):
    """All that a worker learnt from one message.

    If the photo is rejected, it has a `reason` and no `tags`.
    """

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
        """Make the record of a message that has no bytes."""
        return cls(photo_id=photo_id_of(b""), size_bytes=0, envelope=envelope)


class ReceivedPhoto(Record):
    """An examined photo, with the drone that sent it and its message's place in Kafka."""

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
    """Counts what became of the photos sent: each is stored, a duplicate or rejected."""

    sent: int = 0
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
