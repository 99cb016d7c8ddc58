"""Plan a flight over each block of an orchard, for a given camera."""

from pathlib import Path
from typing import NamedTuple

from ripemap_app.orchard_maps import read_orchard
from ripemap_atlas.missions.planning import BlockPlan, DroneCamera, plan_blocks
from ripemap_atlas.orchard.maps.writing import write_boundaries
from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.tags.lens import px_per_35mm
from ripemap_schemas.tags.reading import read_file_tags


class Optics(NamedTuple):
    """The size of a camera's pictures and its focal length, in pixels."""

    long_side: int
    short_side: int
    focal: float


def optics_of(photo: Path | None, megapixels: float | None, focal_35mm: float | None) -> Optics:
    """Read a camera's optics from one of its photos, or work them out for a 4:3 sensor."""
    if photo is None:
        if megapixels is None or focal_35mm is None:
            raise RipemapError("name the camera: --camera PHOTO, or --megapixels with --focal-35mm")
        size = round((megapixels * 1e6 * 4 / 3) ** 0.5), round((megapixels * 1e6 * 3 / 4) ** 0.5)
        return Optics(*size, focal_35mm * px_per_35mm(size))
    try:
        tags = read_file_tags(photo, Envelope(focal_35mm=focal_35mm))
    except BadPhotoError as error:
        raise RipemapError(f"{photo}: {error}") from error
    if tags.lens is None:
        raise RipemapError(f"{photo}: its tags give no focal length; add --focal-35mm")
    return Optics(max(tags.width, tags.height), min(tags.width, tags.height), tags.lens.focal_x)


def plan_flights(
    orchard_map: Path,
    optics: Optics,
    *,
    interval_s: float,
    exposure_s: float,
    tilt_deg: float,
    fruit_mm: float,
    kml_folder: Path | None = None,
) -> list[BlockPlan]:
    """Plan each block, and write its boundary into `kml_folder` if that is given."""
    camera = DroneCamera(*optics, interval_s, exposure_s)
    planned = plan_blocks(read_orchard(orchard_map), camera, fruit_mm, tilt_deg)
    plans, outlines = zip(*planned, strict=True)
    if kml_folder:
        write_boundaries(kml_folder, [plan.block or "orchard" for plan in plans], outlines)
    return list(plans)
