"""Put the simulated orchard on the Earth, and tag photos as a DJI drone does."""

import io
from datetime import datetime, timedelta

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from ripemap_simulator.camera import Camera
from ripemap_simulator.earth import GROUND_ALTITUDE_M, to_lon_lat
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.sprites import Sprite
from ripemap_simulator.tag_errors import RTK_SIGMA_M, TaggedPose

TAKE_OFF = datetime(2026, 9, 14, 10, 0)


def tagged_jpeg(
    pixels: Sprite, scenario: Scenario, bearing_deg: float, shot: Camera, belief: TaggedPose
) -> bytes:
    lon, lat = to_lon_lat(scenario, bearing_deg, belief.place)
    taken = TAKE_OFF + timedelta(seconds=shot.time_s)
    exif = Image.Exif()
    exif.update({Base.Make: "DJI", Base.Model: "Simulated", Base.Software: "Ripemap simulator"})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}",
        Base.SubsecTimeOriginal: f"{taken.microsecond // 1000:03}",
        Base.BodySerialNumber: f"SIM{shot.drone + 1}",
        Base.FocalLengthIn35mmFilm: round(34.6 * shot.focal_px / shot.size[0]),
        Base.ExifImageWidth: shot.size[0],
        Base.ExifImageHeight: shot.size[1],
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "NS"[int(lat < 0)],
        GPS.GPSLatitude: _sexagesimal(lat),
        GPS.GPSLongitudeRef: "EW"[int(lon < 0)],
        GPS.GPSLongitude: _sexagesimal(lon),
        GPS.GPSAltitude: round(GROUND_ALTITUDE_M + float(belief.place[2]), 3),
    }
    yaw = (bearing_deg + belief.heading_deg + 180) % 360 - 180
    tags = {
        "RelativeAltitude": f"{belief.place[2]:+.3f}",
        "GimbalRollDegree": "+0.00",
        "GimbalYawDegree": f"{yaw:+.2f}",
        "GimbalPitchDegree": f"{-belief.down_deg:+.2f}",
        "FlightYawDegree": f"{yaw:+.2f}",
        "DewarpFlag": 0,
        "DewarpData": f"2026-01-01;{shot.focal_px},{shot.focal_px},0,0,{shot.k1},0,0,0,0",
    }
    if scenario.errors.is_rtk:
        tags |= {"RtkFlag": 50, "RtkStdLon": RTK_SIGMA_M, "RtkStdLat": RTK_SIGMA_M}
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, "JPEG", quality=90, exif=exif, xmp=_xmp(tags))
    return out.getvalue()


def _sexagesimal(degrees: float) -> tuple[int, int, IFDRational]:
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
