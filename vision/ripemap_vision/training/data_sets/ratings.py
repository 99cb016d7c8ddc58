"""Read a picture's star rating, as Lightroom, darktable and Windows write it."""

import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from PIL import Image

from ripemap_schemas.tags.raw import RawTags, to_number
from ripemap_schemas.tags.xmp import read_xmp

# "xap" is the same namespace under its older prefix.
XMP_KEYS = ("xmp:rating", "xap:rating")
MAX_SIDECAR_BYTES = 16 * 2**20


def class_of_rating(stars: int) -> str:
    """Name the class of a rating, such as cat3 for three stars."""
    return f"cat{stars}"


def sidecar_of(picture: Path) -> Path | None:
    """Find a picture's XMP sidecar file, if it has one.

    darktable adds .xmp to the name, and Lightroom puts it in place of the suffix.
    """
    sidecars = _sidecars_in(picture.parent, picture.parent.stat().st_mtime_ns)
    return sidecars.get(picture.name.casefold()) or sidecars.get(picture.stem.casefold())


@lru_cache(64)
def _sidecars_in(folder: Path, _changed_at: int) -> dict[str, Path]:
    """List a folder's sidecars by stem. `_changed_at` is there to expire the cache."""
    return {p.stem.casefold(): p for p in sorted(folder.iterdir()) if p.suffix.lower() == ".xmp"}


def stars_of(picture: Path) -> int | None:
    """Read a rating of 1 to 5, or give None if the picture is unrated, rejected or unreadable.

    A sidecar overrules the picture's own tags.
    """
    rating = _in_sidecar(picture)
    rating = _in_picture(picture) if rating is None else rating
    return int(rating) if rating in (1, 2, 3, 4, 5) else None


def _in_sidecar(picture: Path) -> float | None:
    if not (sidecar := sidecar_of(picture)):
        return None
    with sidecar.open("rb") as stream:
        values = read_xmp(stream.read(MAX_SIDECAR_BYTES))
    return next((to_number(values[key]) for key in XMP_KEYS if key in values), None)


def _in_picture(picture: Path) -> float | None:
    # Pillow raises all sorts on a damaged file.
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        Image.open(picture) as image,
    ):
        return RawTags(image).number(*XMP_KEYS, "exif:rating")
    return None
