"""Read what a JPEG says about itself, without decoding its pixels."""

import struct
import warnings
from pathlib import Path
from typing import BinaryIO

from PIL.JpegImagePlugin import JpegImageFile

from ripemap_common.errors import BadPhotoError
from ripemap_common.limits import LONGEST_SIDE_PX, MAX_PHOTO_PIXELS
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags, Pose
from ripemap_schemas.tags.clock import read_taken_at
from ripemap_schemas.tags.kind import read_kind
from ripemap_schemas.tags.lens import read_lens
from ripemap_schemas.tags.pose import read_pose
from ripemap_schemas.tags.raw import RawTags

JPEG_START = b"\xff\xd8\xff"
QUARTER_TURNS = {3: 2, 6: 1, 8: 3}
NO_ENVELOPE = Envelope()


def read_tags(stream: BinaryIO, envelope: Envelope = NO_ENVELOPE) -> PhotoTags:
    """Read a JPEG's tags, and fill in what they lack from the envelope.

    Raises `BadPhotoError` if the stream is not a JPEG.
    """
    image = _open_jpeg(stream)
    check_pixel_count(*image.size)
    raw = RawTags(image)
    orientation = read_orientation(raw)
    width, height = image.size[::-1] if orientation > 4 else image.size
    tagged, yaw_notes = read_pose(raw)
    supplied = envelope.pose
    if _outranks(supplied, tagged):
        pose = supplied.filled_from(tagged)
    else:
        pose = tagged.filled_from(supplied)
    taken_at, clock_notes = read_taken_at(raw, pose.lon)
    lens, lens_notes = read_lens(raw, image.size, envelope.focal_35mm, envelope.sensor_shape)
    if lens and _attitude_is_of_stored_frame(image.size, orientation, pose):
        lens = lens.model_copy(update={"quarter_turns": QUARTER_TURNS[orientation]})
    make, model = raw.text("exif:make") or "", raw.text("exif:model") or ""
    return PhotoTags(
        width=width,
        height=height,
        orientation=orientation,
        camera=(model if model.startswith(make) else f"{make} {model}".strip()) or None,
        serial=raw.text("drone-dji:droneserialnumber", "exif:bodyserialnumber", "sensefly:framesn"),
        taken_at=taken_at,
        pose=pose,
        lens=lens,
        kind=read_kind(raw, image.size),
        notes=clock_notes + (yaw_notes if pose.yaw == tagged.yaw else []) + lens_notes,
    )


def read_file_tags(path: Path, envelope: Envelope = NO_ENVELOPE) -> PhotoTags:
    """Read the tags of a JPEG on disk, as `read_tags` does."""
    try:
        with path.open("rb") as stream:
            return read_tags(stream, envelope)
    except OSError as error:
        raise BadPhotoError(f"cannot be read: {error.strerror}") from error


def read_orientation(raw: RawTags) -> int:
    """Give the EXIF orientation, from 1 to 8. A picture without one is upright, which is 1."""
    return int(raw.number("exif:orientation", low=1, high=8) or 1)


def check_pixel_count(width: int, height: int) -> None:
    """Raise `BadPhotoError` if a picture of this size is too large to decode."""
    if width * height > MAX_PHOTO_PIXELS:
        raise BadPhotoError(
            f"too large: it claims {width} x {height} pixels, "
            f"and the limit is {MAX_PHOTO_PIXELS // 10**6} megapixels"
        )
    if max(width, height) > LONGEST_SIDE_PX:
        raise BadPhotoError(f"too large: the limit is {LONGEST_SIDE_PX:,} pixels on a side")


def _open_jpeg(stream: BinaryIO) -> JpegImageFile:
    start = stream.read(len(JPEG_START))
    if start != JPEG_START:
        raise BadPhotoError("not a JPEG" if start else "empty file")
    stream.seek(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            return JpegImageFile(stream)
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        raise BadPhotoError("cut off or damaged in its JPEG header") from error


def _outranks(supplied: Pose, tagged: Pose) -> bool:
    """Say whether the envelope's position should be used in place of the tags' own."""
    return supplied.lon is not None and (tagged.lon is None or supplied.rank > tagged.rank)


def _attitude_is_of_stored_frame(stored: tuple[int, int], orientation: int, pose: Pose) -> bool:
    """Say whether the angles describe the picture as stored, and not as turned upright.

    That is so if a tilt sensor or a viewer turned it, unknown to the autopilot.
    """
    if orientation not in QUARTER_TURNS or pose.pitch is None or pose.pitch > -60:
        return False
    if orientation == 3:
        return pose.mount == "fixed"
    return stored[0] > stored[1] and abs(pose.roll or 0) < 45
