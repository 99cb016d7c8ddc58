"""Work out a photo's focal length, principal point and distortion from its tags."""

import math
from typing import NamedTuple

from ripemap_schemas.photo import Lens
from ripemap_schemas.tags.makers import THREE_TO_TWO_MODELS, THREE_TO_TWO_SIZES, ZOOM_INCLUDED_MAKES
from ripemap_schemas.tags.raw import RawTags, to_number

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
# A focal length outside this many picture widths is a wrong tag.
SHORTEST, LONGEST = 0.1, 200.0
CAMERA_SHAPES = (4 / 3, 3 / 2, 16 / 9)
# Full-frame and APS-C sensors, whose crop factors lie between these, are all 3:2.
THREE_TO_TWO_CROP_FACTORS = 0.9, 1.7

ZOOM_IN_DOUBT = (
    "The 35 mm focal length may already hold the digital zoom, which is then counted twice. "
    "Fly without digital zoom."
)
CROPPED = "The picture has been cropped, so its scale and its centre are guesses."


class Frame(NamedTuple):
    """A picture's size in pixels, whichever way up it is."""

    long: float
    short: float

    @classmethod
    def of(cls, size: tuple[float, float]) -> "Frame":
        return cls(max(size), min(size))

    def has_shape(self, shape: float) -> bool:
        return abs(self.long / shape - self.short) <= max(1, 0.01 * self.short)


def read_lens(
    raw: RawTags, size: tuple[int, int], focal_35mm: float | None, sensor_shape: float | None
) -> tuple[Lens | None, list[str]]:
    """Give the lens, and notes on any doubt about it.

    The maker's calibration is preferred, then the focal length with the sensor's resolution, then
    the tagged 35 mm focal length, and last the user's `focal_35mm`.

    `size` is the picture's as it is now; tags may still describe it before a resize or a crop.
    """
    now = Frame.of(size)
    tagged = _tagged_frame(raw, now)
    zoom = raw.number("exif:digitalzoomratio", low=1, high=200) or 1.0
    if calibration := _calibration(raw, now, tagged, zoom):
        return calibration

    scale, notes = _scale(tagged, now)
    zoom_included = (raw.text("exif:make") or "").lower().startswith(ZOOM_INCLUDED_MAKES)
    tagged_35mm = raw.number("exif:focallengthin35mmfilm") or 0
    focal_mm = raw.number("exif:focallength") or 0
    mm_per_unit = MM_PER_UNIT.get(int(raw.number("exif:focalplaneresolutionunit") or 2), math.inf)
    px_per_mm = (raw.number("exif:focalplanexresolution") or 0) / mm_per_unit
    known_shape = known_sensor_shape(raw.text("exif:model") or "", tagged)
    shape = sensor_shape or known_shape or _shape_by_crop_factor(focal_mm, tagged_35mm)
    per_35mm = scale * px_per_35mm(tagged, shape)
    zoom_left = 1.0 if zoom_included else zoom
    for focal, doubts in (
        (focal_mm * px_per_mm * scale * zoom, []),
        (tagged_35mm * per_35mm * zoom_left, [ZOOM_IN_DOUBT] * (zoom_left > 1.01)),
        ((focal_35mm or 0) * per_35mm, []),
    ):
        if SHORTEST < focal / now.long < LONGEST:
            return Lens(focal_x=focal, focal_y=focal), notes + doubts
    return None, []


def px_per_35mm(size: tuple[float, float], sensor_shape: float | None = None) -> float:
    """Give the pixels of focal length for each millimetre of the 35 mm figure.

    That figure refers to the whole sensor's diagonal, and other formats are the largest cut of
    their shape from it. Unless told, a wide or square format is taken as cut from a 4:3 sensor.
    """
    long, short = Frame.of(size)
    shape = sensor_shape or (long / short if 1.2 < long / short <= 1.6 else 4 / 3)
    sensor_width = max(long, short * shape)
    return math.hypot(sensor_width, sensor_width / shape) / FULL_FRAME_DIAGONAL_MM


def known_sensor_shape(model: str, size: tuple[float, float]) -> float | None:
    """Give the sensor's width over its height, if the model or the size tells it."""
    is_known = model.lower().startswith(THREE_TO_TWO_MODELS) or Frame.of(size) in THREE_TO_TWO_SIZES
    return 3 / 2 if is_known else None


def _shape_by_crop_factor(focal_mm: float, focal_35mm: float) -> float | None:
    least, most = THREE_TO_TWO_CROP_FACTORS
    return 3 / 2 if least * focal_mm < focal_35mm < most * focal_mm else None


def _tagged_frame(raw: RawTags, now: Frame) -> Frame:
    """Give the picture's size as the camera wrote it, unless an editor rewrote that too."""
    width, height = (raw.number(f"exif:exifimage{s}", low=1) for s in ("width", "height"))
    if width and height:
        return Frame.of((width, height))
    return Frame(width, width * now.short / now.long) if width else now


def _scale(before: Frame, now: Frame) -> tuple[float, list[str]]:
    """Give the factor by which the picture was resized, and a note if it was cropped."""
    if now.has_shape(before.long / before.short):
        return now.long / before.long, []
    largest_cut = max(now.long / before.long, now.short / before.short)
    if any(map(now.has_shape, CAMERA_SHAPES)):
        return largest_cut, [] if largest_cut == 1 else [CROPPED]
    # No camera writes this shape, so someone cut it out by hand.
    return max(largest_cut, 1.0), [CROPPED]


def _calibration(
    raw: RawTags, now: Frame, tagged: Frame, zoom: float
) -> tuple[Lens, list[str]] | None:
    """Read the lens from DJI's measured `DewarpData`, or else `CalibratedFocalLength`.

    Both are in pixels of the camera's own frame. Autel writes them too, under another prefix.
    """
    designed, centre_x, centre_y = (
        raw.number(f"drone-dji:calibrated{name}", f"drone:calibrated{name}", low=1, high=1e6)
        for name in ("focallength", "opticalcenterx", "opticalcentery")
    )
    frame, off_centre = tagged, [0.0, 0.0]
    if centre_x:
        centred = Frame(2 * centre_x, 2 * (centre_y or centre_x * tagged.short / tagged.long))
        if all(0.95 < a / b < 1.05 for a, b in zip(centred, tagged, strict=True)):
            off_centre = [(a - b) / 2 for a, b in zip(centred, tagged, strict=True)]
        else:
            # Editors rewrite the EXIF size, but not the calibration's own centre.
            frame = Frame.of(centred)
    scale, notes = _scale(frame, now)
    for numbers in (_dewarp_data(raw), designed and [designed, designed, *off_centre, *[0.0] * 5]):
        if not numbers:
            continue
        focal_x, focal_y, x, y = (n * zoom * scale for n in numbers[:4])
        if all(SHORTEST < focal / now.long < LONGEST for focal in (focal_x, focal_y)):
            lens = Lens(focal_x=focal_x, focal_y=focal_y)
            if raw.number("drone-dji:dewarpflag") == 1:
                return lens, notes
            warp = {"offset_x": x, "offset_y": y, "distortion": numbers[4:]}
            return lens.model_copy(update=warp), notes
    return None


def _dewarp_data(raw: RawTags) -> list[float] | None:
    """Parse the tag "date;fx,fy,cx,cy,k1,k2,p1,p2,k3", with cx and cy from the middle."""
    text = (raw.text("drone-dji:dewarpdata") or "").rpartition(";")[2]
    numbers = [n for n in map(to_number, text.split(",")) if n is not None and abs(n) < 1e6]
    return numbers if len(numbers) == 9 else None
