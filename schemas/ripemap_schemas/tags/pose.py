"""Read a photo's position and attitude from its tags."""

import math
from typing import Any

from ripemap_schemas.photo import HIGHEST_M, LOWEST_M, Pose
from ripemap_schemas.tags.makers import MAKERS, Maker
from ripemap_schemas.tags.raw import RawTags, to_number

# A position that claims to be this exact is taken to be from RTK. It is a judgement.
RTK_SIGMA_M = 0.2
AIRCRAFT_YAW = "The yaw is the aircraft's, as the tags give none for the camera."
Matrix = list[list[float]]


def read_pose(raw: RawTags) -> tuple[Pose, list[str]]:
    """Give the pose, and a note if its yaw is the aircraft's and not the camera's."""
    make = (raw.text("exif:make") or "").lower()
    makers = [maker for maker in MAKERS if make.startswith(maker.make)]
    attitude = next(filter(None, (_attitude(raw, maker) for maker in makers)), {})
    heights = (key for maker in makers for key in maker.height)
    sigmas = [raw.number(key, low=1e-6, high=10_000) for maker in makers for key in maker.sigma]
    sigma = max(filter(None, sigmas), default=None)
    if raw.number("drone-dji:rtkflag") == 0:
        sigma = None
    notes = attitude.pop("notes", [])
    pose = Pose(
        **_position(raw),
        **attitude,
        altitude_m=_altitude(raw),
        height_m=raw.number(*heights, low=LOWEST_M, high=HIGHEST_M),
        sigma_m=sigma,
        source="rtk" if sigma is not None and sigma <= RTK_SIGMA_M else "tags",
    )
    return pose, notes


def _attitude(raw: RawTags, maker: Maker) -> dict[str, Any]:
    """Read the angles in one maker's tags, in the conventions of `Pose`; empty if it has none."""
    yaw, pitch, roll, aircraft_yaw = (
        raw.number(*keys, low=-360, high=360)
        for keys in (maker.yaw, maker.pitch, maker.roll, maker.aircraft_yaw)
    )
    notes = [AIRCRAFT_YAW] if aircraft_yaw is not None else []
    if maker.platform and pitch is not None:
        platform = [raw.number(key, low=-360, high=360) for key in maker.platform]
        if any(angle is not None for angle in platform):
            attitude = _on_platform(platform, [yaw, pitch, roll])
            return attitude | {"notes": notes if yaw is None else []}
    if (yaw, pitch, roll) == (0, 0, 0) and aircraft_yaw:
        # Small DJI drones write three zeros when the gimbal reports nothing.
        yaw = pitch = roll = None
    if yaw is None:
        yaw = aircraft_yaw
    else:
        notes = []
    if yaw is None and pitch is None:
        return {}
    if pitch is not None:
        pitch = _wrap(pitch - 90 - maker.nadir_pitch)
        if maker.mount == "gimbal" and pitch < -80 and roll and abs(_wrap(roll)) > 90:
            # Near straight down, a half roll is the same attitude as a half turn.
            pitch, roll = _wrap(-180 - pitch), _wrap(roll + 180)
            yaw = None if yaw is None else _wrap(yaw + 180)
    return {"yaw": yaw, "pitch": pitch, "roll": roll, "mount": maker.mount, "notes": notes}


def _on_platform(platform: list[float | None], camera: list[float | None]) -> dict[str, Any]:
    """Give the attitude of a camera whose angles are measured from its aircraft's."""
    turn = _product(_rotation(*platform), _rotation(*camera))
    # A gimbal's yaw and roll cannot be told apart near straight down, but a fixed camera's can.
    looks_down = turn[2][0] > math.sin(math.radians(45))
    if looks_down:
        turn = _product(turn, _rotation(0, 90, 0))
    yaw, pitch, roll = (
        math.degrees(math.atan2(turn[1][0], turn[0][0])),
        math.degrees(math.atan2(-turn[2][0], math.hypot(turn[0][0], turn[1][0]))),
        math.degrees(math.atan2(turn[2][1], turn[2][2])),
    )
    return {
        "yaw": None if platform[0] is None else _wrap(yaw),
        "pitch": _wrap(pitch - 90 * looks_down),
        "roll": _wrap(roll),
        "mount": "fixed" if looks_down else "gimbal",
    }


def _rotation(*angles: float | None) -> Matrix:
    """Give the rotation matrix of a yaw, pitch and roll in degrees.

    It turns the axes forward, right and down into north, east and down.
    """
    (cy, sy), (cp, sp), (cr, sr) = (
        (math.cos(angle), math.sin(angle)) for angle in (math.radians(a or 0) for a in angles)
    )
    return [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]


def _product(first: Matrix, second: Matrix) -> Matrix:
    # A drone has no NumPy.
    return [[sum(row[k] * second[k][j] for k in range(3)) for j in range(3)] for row in first]


def _wrap(degrees: float) -> float:
    return round((degrees + 180) % 360 - 180, 8)


def _position(raw: RawTags) -> dict[str, Any]:
    in_exif = _degrees(raw, "exif:gpslongitude", "W"), _degrees(raw, "exif:gpslatitude", "S")
    in_xmp = (
        raw.number("drone-dji:gpslongitude", "drone-dji:gpslongtitude", "drone-skydio:longitude"),
        raw.number("drone-dji:gpslatitude", "drone-skydio:latitude"),
    )
    for lon, lat in (in_exif, in_xmp):
        # Receivers write (0, 0) while they have no fix.
        if lon is not None and lat is not None and 0 < max(abs(lon), 2 * abs(lat)) <= 180:
            return {"lon": lon, "lat": lat}
    return {}


def _degrees(raw: RawTags, key: str, negative_side: str) -> float | None:
    """Convert an EXIF coordinate in degrees, minutes and seconds to signed degrees."""
    value = raw.get(key)
    parts = [to_number(part) for part in (value if isinstance(value, tuple) else (value,))][:3]
    if not parts or None in parts:
        return None
    degrees = sum(part / 60**place for place, part in enumerate(parts) if part)
    side = (raw.text(f"{key}ref") or "").upper()
    return -abs(degrees) if side.startswith(negative_side) else degrees


def _altitude(raw: RawTags) -> float | None:
    altitude = raw.number("exif:gpsaltitude", low=LOWEST_M, high=HIGHEST_M)
    if altitude is not None and raw.get("exif:gpsaltituderef") in (1, b"\x01", "1"):
        return max(-abs(altitude), LOWEST_M)
    return altitude
