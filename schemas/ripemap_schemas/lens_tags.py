"""A photo's lens model, from its tags."""

import math

from ripemap_schemas.makers import ZOOM_INCLUDED_MAKES
from ripemap_schemas.photo import Lens
from ripemap_schemas.raw_tags import RawTags, to_number

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
# A focal length outside this many picture widths is a wrong tag.
SHORTEST, LONGEST = 0.1, 200.0


def read_lens(raw: RawTags, size: tuple[int, int], focal_35mm: float | None) -> Lens | None:
    """`size` is the picture's as it is now; tags may still describe it before a resize."""
    long_side = max(size)
    sides = (raw.number(f"exif:exifimage{side}", low=1) or 0 for side in ("width", "height"))
    tagged_side = max(sides) or long_side
    zoom = raw.number("exif:digitalzoomratio", low=1, high=200) or 1.0
    if calibrated := _dji_calibration(raw, long_side, tagged_side, zoom):
        return calibrated

    zoom_included = (raw.text("exif:make") or "").lower().startswith(ZOOM_INCLUDED_MAKES)
    tagged_35mm = raw.number("exif:focallengthin35mmfilm") or 0
    mm_per_unit = MM_PER_UNIT.get(int(raw.number("exif:focalplaneresolutionunit") or 2), math.inf)
    px_per_mm = (raw.number("exif:focalplanexresolution") or 0) / mm_per_unit
    for focal in (
        (raw.number("exif:focallength") or 0) * px_per_mm * long_side / tagged_side * zoom,
        tagged_35mm * px_per_35mm(size) * (1.0 if zoom_included else zoom),
        (focal_35mm or 0) * px_per_35mm(size),
    ):
        if SHORTEST < focal / long_side < LONGEST:
            return Lens(focal_x=focal, focal_y=focal)
    return None


def px_per_35mm(size: tuple[int, int]) -> float:
    long_side, short_side = max(size), min(size)
    # Wide formats are cut from a 4:3 sensor, whose diagonal the 35 mm figure refers to.
    sensor_height = long_side * 0.75 if long_side > 1.6 * short_side else short_side
    return math.hypot(long_side, sensor_height) / FULL_FRAME_DIAGONAL_MM


def _dji_calibration(raw: RawTags, long_side: int, tagged_side: float, zoom: float) -> Lens | None:
    """DewarpData is "date;fx,fy,cx,cy,k1,k2,p1,p2,k3", with cx and cy from the middle."""
    text = (raw.text("drone-dji:dewarpdata") or "").rpartition(";")[2]
    numbers = [n for n in map(to_number, text.split(",")) if n is not None and abs(n) < 1e6]
    if len(numbers) != 9:
        return None
    # Editors rewrite the EXIF size, but not the calibration's own centre.
    centre = raw.number("drone-dji:calibratedopticalcenterx", low=1)
    calibrated_side = (
        tagged_side if not centre or 0.95 < 2 * centre / tagged_side < 1.05 else 2 * centre
    )
    focal_x, focal_y, x, y = (n * zoom * long_side / calibrated_side for n in numbers[:4])
    if not all(SHORTEST < focal / long_side < LONGEST for focal in (focal_x, focal_y)):
        return None
    if raw.number("drone-dji:dewarpflag") == 1:
        return Lens(focal_x=focal_x, focal_y=focal_y)
    return Lens(focal_x=focal_x, focal_y=focal_y, offset_x=x, offset_y=y, distortion=numbers[4:])
