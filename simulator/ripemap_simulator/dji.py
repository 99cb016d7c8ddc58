"""Encode a simulated photo as a JPEG, with the EXIF and XMP tags that a DJI drone writes."""

import io
from datetime import datetime, time, timedelta

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from ripemap_simulator.arrays import Pixels
from ripemap_simulator.camera import SENSOR_WIDTH_MM, Camera
from ripemap_simulator.earth import GROUND_ALTITUDE_M, to_lon_lat
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.tag_errors import RTK_SIGMA_M, TaggedPose

TAKE_OFF = time(10, 0)


def tagged_jpeg(
    pixels: Pixels, scenario: Scenario, bearing_deg: float, camera: Camera, tagged: TaggedPose
) -> bytes:
    """Encode `pixels` as a JPEG whose tags give the lens of `camera` and the pose `tagged`.

    `bearing_deg` is that of the orchard's rows, clockwise from north.
    """
    lon, lat = to_lon_lat(scenario, bearing_deg, tagged.position)
    taken = datetime.combine(scenario.date, TAKE_OFF) + timedelta(seconds=camera.time_s)
    exif = Image.Exif()
    exif.update({Base.Make: "DJI", Base.Model: "Simulated", Base.Software: "Ripemap simulator"})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}",
        Base.SubsecTimeOriginal: f"{taken.microsecond // 1000:03}",
        Base.BodySerialNumber: f"SIM{camera.drone + 1}",
        Base.FocalLengthIn35mmFilm: round(SENSOR_WIDTH_MM * camera.focal_px / camera.size[0]),
        Base.ExifImageWidth: camera.size[0],
        Base.ExifImageHeight: camera.size[1],
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "NS"[int(lat < 0)],
        GPS.GPSLatitude: _sexagesimal(lat),
        GPS.GPSLongitudeRef: "EW"[int(lon < 0)],
        GPS.GPSLongitude: _sexagesimal(lon),
        GPS.GPSAltitude: round(GROUND_ALTITUDE_M + float(tagged.position[2]), 3),
    }
    yaw = (bearing_deg + tagged.heading_deg + 180) % 360 - 180
    tags: dict[str, object] = {
        "RelativeAltitude": f"{tagged.above_launch_m:+.3f}",
        "GimbalRollDegree": "+0.00",
        "GimbalYawDegree": f"{yaw:+.2f}",
        "GimbalPitchDegree": f"{-tagged.down_deg:+.2f}",
        "FlightYawDegree": f"{yaw:+.2f}",
    }
    if scenario.lens_data:
        lens = f"{camera.focal_px},{camera.focal_px},0,0,{camera.k1},0,0,0,0"
        tags |= {"DewarpFlag": 0, "DewarpData": f"2026-01-01;{lens}"}
    if scenario.errors.is_rtk:
        tags |= {"RtkFlag": 50, "RtkStdLon": RTK_SIGMA_M, "RtkStdLat": RTK_SIGMA_M}
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, "JPEG", quality=90, exif=exif, xmp=_xmp(tags))
    return out.getvalue()


def _sexagesimal(degrees: float) -> tuple[int, int, IFDRational]:
    """Split an angle into EXIF's degrees, minutes and seconds, without its sign."""
    minutes, millionths = divmod(round(abs(degrees) * 3600e6), 60 * 10**6)
    return *divmod(minutes, 60), IFDRational(millionths, 10**6)


def _xmp(tags: dict[str, object]) -> bytes:
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in tags.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" '
        f"{attributes}/></rdf:RDF></x:xmpmeta>"
    ).encode()
