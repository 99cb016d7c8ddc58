"""Define the envelope: what travels beside a JPEG, as JSON in one Kafka header."""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictInt, ValidationError

from ripemap_common.errors import BadPhotoError, ExaminingError, first_problem
from ripemap_common.limits import LONGEST_KEY, MAX_ENVELOPE_BYTES, MAX_PHOTO_BYTES
from ripemap_schemas.photo import FocalLength, PhotoTags, Pose, Record

ENVELOPE_HEADER = "ripemap"
DEFAULT_TOPIC = "ripemap.photos"
DEFAULT_ORCHARD = "orchard"
Name = Annotated[str, Field(min_length=1, max_length=4096)]
Key = Annotated[str, Field(min_length=1, max_length=LONGEST_KEY, pattern=r"^[^\x00]+$")]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Original(Record):
    """Describes the full-size photo, when the message holds a shrunk copy of it.

    The copy has no tags of its own, and keeps the original's stored orientation.
    """

    photo_id: Sha256
    size_bytes: int = Field(gt=0, le=MAX_PHOTO_BYTES)
    tags: PhotoTags


class Link(Record):
    """Says where a photo's bytes are, when the message does not hold them."""

    url: Name
    sha256: Sha256


class Envelope(Record):
    """What the sender knows of a photo, beyond its bytes. Every field is optional.

    Unknown fields are ignored. A change that an older Ripemap cannot read must raise `version`.
    """

    version: Literal[1] = 1
    name: Name | None = None
    orchard: Key | None = None
    flight: Key | None = None
    survey: Key | None = None
    run: Name | None = Field(default=None, description="Ties the message to one sender's receipt")
    pose: Pose = Field(default=Pose(), description="Fills in what the photo's tags lack")
    focal_35mm: FocalLength | None = Field(
        default=None, description="Used if the tags give no lens"
    )
    sensor_shape: Annotated[float, Field(ge=1, le=3)] | None = Field(
        default=None, description="The whole sensor's width over its height, for a video's frame"
    )
    original: Original | None = None
    link: Link | None = None
    problem: Name | None = Field(
        default=None, description="Why the sender could not send the bytes"
    )

    def to_header(self) -> bytes:
        """Encode the envelope as the value of its Kafka header."""
        return self.model_dump_json(exclude_none=True).encode()


class _AnyEnvelope(BaseModel):
    """Reads only the version, of an envelope that is otherwise not understood."""

    version: StrictInt = 1


def parse_envelope(header: bytes | None) -> Envelope:
    """Read the header's value. A message without one has an empty envelope.

    Raises `BadPhotoError` if it is malformed, and `ExaminingError` if it is of a later version.
    """
    if header is None:
        return Envelope()
    if len(header) > MAX_ENVELOPE_BYTES:
        raise BadPhotoError(f"malformed envelope: over {MAX_ENVELOPE_BYTES // 2**10} KB")
    try:
        return Envelope.model_validate_json(header)
    except ValidationError as error:
        with suppress(ValidationError):
            if (version := _AnyEnvelope.model_validate_json(header).version) > Envelope().version:
                raise ExaminingError(
                    f"a photo was sent by a newer Ripemap (its envelope is of version {version}). "
                    "Upgrade Ripemap here, and on any Spark workers."
                ) from None
        raise BadPhotoError(f"malformed envelope: {first_problem(error)}") from error
