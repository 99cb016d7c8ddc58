"""Combine and interpolate attitudes as quaternions, which have no gimbal lock straight down."""

import math

Quaternion = tuple[float, ...]
"""The parts w, x, y and z of the rotation from forward-right-down to north-east-down."""


def from_angles(yaw: float, pitch: float = 0, roll: float = 0) -> Quaternion:
    """Give the quaternion of a yaw, pitch and roll in degrees, applied in that order."""
    (cy, sy), (cp, sp), (cr, sr) = (
        (math.cos(half), math.sin(half))
        for half in (math.radians(a) / 2 for a in (yaw, pitch, roll))
    )
    return multiply(multiply((cy, 0, 0, sy), (cp, 0, sp, 0)), (cr, sr, 0, 0))


def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    """Give the Hamilton product: the attitude of a thing mounted at `b` on a body at `a`."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def interpolate(a: Quaternion, b: Quaternion, share: float) -> Quaternion:
    """Interpolate linearly from `a` to `b`, by the shorter way round.

    This is nlerp, with the normalising left to `to_angles`. `share` runs from 0 to 1.
    """
    sign = math.copysign(1, sum(p * q for p, q in zip(a, b, strict=True)))
    return tuple((1 - share) * p + share * sign * q for p, q in zip(a, b, strict=True))


def degrees_apart(a: Quaternion, b: Quaternion) -> float:
    """Give the angle of the turn from one attitude to the other.

    >>> round(degrees_apart(from_angles(170), from_angles(-160)))
    30
    """
    cosine = abs(sum(p * q for p, q in zip(a, b, strict=True))) / math.hypot(*a) / math.hypot(*b)
    return math.degrees(2 * math.acos(min(cosine, 1)))


def to_angles(attitude: Quaternion) -> tuple[float, float, float]:
    """Give yaw, pitch and roll in degrees. Straight down, a roll is given as yaw.

    >>> to_angles(from_angles(30, -90, 10))
    (40.0, -90.0, 0.0)
    """
    w, x, y, z = (part / math.hypot(*attitude) for part in attitude)
    rise = 2 * (w * y - z * x)
    if abs(rise) > 1 - 1e-9:
        angles = 2 * math.atan2(z, w), math.copysign(math.pi / 2, rise), 0.0
    else:
        angles = (
            math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
            math.asin(rise),
            math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        )
    yaw, pitch, roll = (round(math.remainder(math.degrees(a), 360), 3) + 0.0 for a in angles)
    return yaw, pitch, roll
