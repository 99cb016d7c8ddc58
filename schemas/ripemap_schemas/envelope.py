"""What travels beside a JPEG, as JSON in one Kafka header."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from ripemap_schemas.errors import BadPhotoError, first_problem
from ripemap_schemas.limits import MAX_ENVELOPE_BYTES
from ripemap_schemas.photo import FocalLength, Pose, Record

ENVELOPE_HEADER = "ripemap"
DEFAULT_TOPIC = "ripemap.photos"
DEFAULT_ORCHARD = "orchard"
Name = Annotated[str, Field(min_length=1, max_length=4096)]


class Envelope(Record):
    version: Literal[1] = 1
    name: Name | None = None
    orchard: Name | None = None
    flight: Name | None = None
    survey: Name | None = None
    run: Name | None = Field(default=None, description="Ties the message to one sender's receipt")
    pose: Pose = Field(default=Pose(), description="Fills in what the photo's tags lack")
    focal_35mm: FocalLength | None = Field(
        default=None, description="Used if the tags give no lens"
    )
    problem: Name | None = Field(
        default=None, description="Why the sender could not send the bytes"
    )

    def to_header(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


def parse_envelope(header: bytes | None) -> Envelope:
    """Read the header's value. A message without one has an empty envelope."""
    if header is None:
        return Envelope()
    if len(header) > MAX_ENVELOPE_BYTES:
        raise BadPhotoError(f"malformed envelope: over {MAX_ENVELOPE_BYTES // 2**10} KB")
    try:
        return Envelope.model_validate_json(header)
    except ValidationError as error:
        raise BadPhotoError(f"malformed envelope: {first_problem(error)}") from error
