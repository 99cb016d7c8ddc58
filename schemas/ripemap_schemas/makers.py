"""Each maker's tags and conventions. A new drone is a new row."""

from typing import Literal, NamedTuple


class Maker(NamedTuple):
    """Keys of `RawTags`, best first. The first row that gives an angle supplies all three."""

    name: str
    yaw: tuple[str, ...]
    pitch: tuple[str, ...] = ()
    roll: tuple[str, ...] = ()
    aircraft_yaw: tuple[str, ...] = ()
    height: tuple[str, ...] = ()
    sigma: tuple[str, ...] = ()
    nadir_pitch: float = -90.0
    mount: Literal["gimbal", "fixed"] = "gimbal"
    make: str = ""
    """If set, the row holds only where the EXIF make starts with this."""


MAKERS = (
    Maker(
        "DJI",
        yaw=("drone-dji:gimbalyawdegree", "dji-note:camerayaw"),
        pitch=("drone-dji:gimbalpitchdegree", "dji-note:camerapitch"),
        roll=("drone-dji:gimbalrolldegree", "dji-note:cameraroll"),
        aircraft_yaw=("drone-dji:flightyawdegree", "dji-note:yaw"),
        height=("drone-dji:relativealtitude",),
        sigma=("drone-dji:rtkstdlon", "drone-dji:rtkstdlat"),
    ),
    Maker(
        "Parrot",
        yaw=("drone-parrot:camerayawdegree",),
        pitch=("drone-parrot:camerapitchdegree",),
        roll=("drone-parrot:camerarolldegree",),
        aircraft_yaw=("drone-parrot:droneyawdegree",),
    ),
    Maker(
        "Skydio",
        yaw=("drone-skydio:cameraorientationned/yaw",),
        pitch=("drone-skydio:cameraorientationned/pitch",),
        roll=("drone-skydio:cameraorientationned/roll",),
        aircraft_yaw=("drone-skydio:vehicleorientationned/yaw",),
    ),
    Maker(
        "Autel",
        yaw=("drone:gimbalyawdegree",),
        pitch=("drone:gimbalpitchdegree",),
        roll=("drone:gimbalrolldegree",),
        aircraft_yaw=("drone:flightyawdegree",),
        height=("drone:relativealtitude",),
        sigma=("drone:rtkstdlon", "drone:rtkstdlat"),
    ),
    Maker(
        "Autel, older firmware",
        yaw=("camera:yaw",),
        pitch=("camera:pitch",),
        roll=("camera:roll",),
        nadir_pitch=0.0,
        make="autel",
    ),
    Maker(
        "Pix4D's Camera tags",
        yaw=("camera:yaw",),
        pitch=("camera:pitch",),
        roll=("camera:roll",),
        height=("camera:abovegroundaltitude",),
        sigma=("camera:gpsxyaccuracy",),
        nadir_pitch=0.0,
        mount="fixed",
    ),
    Maker(
        "senseFly",
        yaw=("sensefly:heading",),
        pitch=("sensefly:pitchangle",),
        roll=("sensefly:rollangle",),
        height=("sensefly:height",),
        nadir_pitch=0.0,
        mount="fixed",
    ),
    Maker("Phones", yaw=("exif:gpsimgdirection",), sigma=("exif:gpshpositioningerror",)),
)

# Makes whose 35 mm focal length already allows for digital zoom.
ZOOM_INCLUDED_MAKES = ("apple", "nikon")
