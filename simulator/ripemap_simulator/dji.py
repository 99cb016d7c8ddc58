"""Put the simulated orchard on the Earth, and tag photos as a DJI drone does."""

import io
from datetime import datetime, timedelta

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from ripemap_simulator.drawn import Sprite
from ripemap_simulator.optics import Shot
from ripemap_simulator.orchard import Floats
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.swarm import RTK_SIGMA_M, Belief

TAKE_OFF = datetime(2026, 9, 14, 10, 0)
GROUND_ALTITUDE_M = 240.0
EQUATOR_M, ECCENTRICITY_2 = 6_378_137.0, 0.00669437999


def to_lon_lat(scenario: Scenario, bearing_deg: float, places: Floats) -> Floats:
    bearing, latitude = np.radians([bearing_deg, scenario.lat])
    east = places[..., 0] * np.cos(bearing) + places[..., 1] * np.sin(bearing)
    north = places[..., 1] * np.cos(bearing) - places[..., 0] * np.sin(bearing)
    flattening = 1 - ECCENTRICITY_2 * np.sin(latitude) ** 2
    lon = scenario.lon + np.degrees(east * flattening**0.5 / (EQUATOR_M * np.cos(latitude)))
    lat = scenario.lat + np.degrees(north * flattening**1.5 / (EQUATOR_M * (1 - ECCENTRICITY_2)))
    return np.stack([(lon + 180) % 360 - 180, lat], axis=-1)


def tagged_jpeg(
    pixels: Sprite, scenario: Scenario, bearing_deg: float, shot: Shot, belief: Belief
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
