"""Tell false-colour, thermal and spherical pictures by their tags and their file names."""

import re

from ripemap_schemas.photo import PictureKind
from ripemap_schemas.tags.makers import (
    DUAL_THERMAL_MODELS,
    FALSE_COLOUR_MODELS,
    FALSE_COLOUR_NAMES,
    SPHERICAL_CAMERAS,
    THERMAL_MODELS,
    THERMAL_NAMES,
)
from ripemap_schemas.tags.raw import RawTags

PANORAMIC_PROJECTIONS = ("equirectangular", "cylindrical", "spherical")
THERMAL_BANDS = {"lwir", "mwir", "thermal", "thermalir"}
NARROW_BANDS = {"red", "green", "blue", "rededge", "re", "nir", "ndvi", "panchro"}


def read_kind(raw: RawTags, size: tuple[int, int]) -> PictureKind | None:
    """Give the kind of picture that the tags show, or None for an ordinary photo."""
    width, height = size
    make, model, source, projection, band_names = (
        (raw.text(*keys) or "").lower()
        for keys in (
            ["exif:make"],
            ["exif:model"],
            ["drone-dji:imagesource", "drone:imagesource"],
            ["gpano:projectiontype", "camera:modeltype"],
            ["camera:bandname", "drone-dji:bandname", "flir:bandname"],
        )
    )
    bands = set(re.sub(r"[\s_-]", "", band_names).split(","))
    if projection in PANORAMIC_PROJECTIONS or (
        width == 2 * height and re.search(SPHERICAL_CAMERAS, f"{make} {model}")
    ):
        return "spherical"
    if (
        source in ("infraredcamera", "ircamera")
        or bands & THERMAL_BANDS
        or raw.has_temperatures
        or re.search(THERMAL_MODELS, model)
        or (4 * width == 5 * height and model in DUAL_THERMAL_MODELS)
    ):
        return "thermal"
    # Survey cameras list their bands even where those are the ordinary three.
    if (
        re.match("ms_|.*ndvi", source)
        or (bands & NARROW_BANDS and not bands >= {"red", "green", "blue"})
        or re.search(FALSE_COLOUR_MODELS, model)
    ):
        return "false colour"
    return None


def kind_by_name(name: str | None) -> PictureKind | None:
    """Give the kind of picture that a maker's file name shows, or None for other names."""
    file = re.split(r"[/\\]", name or "")[-1]
    if re.match(THERMAL_NAMES, file, re.IGNORECASE):
        return "thermal"
    return "false colour" if re.match(FALSE_COLOUR_NAMES, file, re.IGNORECASE) else None


def not_searched(kind: PictureKind) -> str:
    """Write the note that says why a picture of this kind has no fruit count."""
    return f"not searched for fruit, as it is a {kind} picture"
