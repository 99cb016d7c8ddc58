"""Gather a JPEG's EXIF, GPS, XMP and DJI MakerNote values under one set of keys."""

import math
import struct
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image

from ripemap_common.errors import BadPhotoError, damage_as
from ripemap_schemas.tags.xmp import read_xmp

DJI_NOTE_FLOATS = {7: "yaw", 9: "camerapitch", 10: "camerayaw", 11: "cameraroll"}
IFD_ENTRY = struct.Struct("<HHIf")
TIFF_FLOAT = 11


class RawTags:
    """A picture's tags as they are written, before any maker's conventions are applied.

    Keys are in lower case: "exif:make", "exif:gpsaltitude", "drone-dji:gimbalyawdegree".
    """

    def __init__(self, image: Image.Image) -> None:
        self._values: dict[str, Any] = {**read_xmp(image.info.get("xmp", b""))}
        self.has_temperatures = _has_temperatures(image)
        # The tags that come before any damage still count.
        with suppress(BadPhotoError), damage_as("damaged EXIF"):
            exif = image.getexif()
            self._add(exif, ExifTags.TAGS)
            self._add(exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPSTAGS)
            self._add(exif.get_ifd(ExifTags.IFD.Exif), ExifTags.TAGS)
        if isinstance(note := self.get("exif:makernote"), bytes) and note[10:13] == b"DJI":
            self._add_dji_note(note)

    def _add(self, directory: Any, names: dict[int, str]) -> None:
        self._values |= {f"exif:{names[t].lower()}": directory[t] for t in directory if t in names}

    def _add_dji_note(self, note: bytes) -> None:
        count = min(int.from_bytes(note[:2], "little"), (len(note) - 2) // IFD_ENTRY.size)
        for tag, kind, _, value in IFD_ENTRY.iter_unpack(note[2 : 2 + count * IFD_ENTRY.size]):
            if kind == TIFF_FLOAT and tag in DJI_NOTE_FLOATS:
                self._values[f"dji-note:{DJI_NOTE_FLOATS[tag]}"] = round(value, 4)

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def text(self, *keys: str) -> str | None:
        """Give the text of the first of `keys` that holds some."""
        texts = (v.partition("\0")[0].strip() for v in map(self.get, keys) if isinstance(v, str))
        return next(filter(None, texts), None)

    def number(self, *keys: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """Give the number in the first of `keys` that holds one within the bounds."""
        numbers = (to_number(self.get(key)) for key in keys)
        return next((n for n in numbers if n is not None and low <= n <= high), None)


def _has_temperatures(image: Image.Image) -> bool:
    """Say whether a picture is a radiometric JPEG, as FLIR or DJI writes one."""
    segments = getattr(image, "applist", ())
    if any(marker == "APP1" and data.startswith(b"FLIR\0") for marker, data in segments):
        return True
    # DJI fills APP3 with two bytes for each pixel of the sensor.
    return sum(len(data) for marker, data in segments if marker == "APP3") == 2 * 640 * 512


def to_number(value: Any) -> float | None:
    """Convert a tag's value, which may be text such as "+3.5" or "7/2", to a finite number."""
    try:
        if isinstance(value, str) and "/" in value:
            numerator, denominator = value.split("/")
            value = float(numerator) / float(denominator)
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) else None
