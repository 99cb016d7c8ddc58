"""List each maker's tags and conventions. To support a new drone, add an entry to `MAKERS`."""

from typing import Literal, NamedTuple


class Maker(NamedTuple):
    """The tags in which one maker writes a pose, as keys of `RawTags`, best first.

    The first entry of `MAKERS` that gives an angle supplies all three.
    """

    name: str
    yaw: tuple[str, ...]
    pitch: tuple[str, ...] = ()
    roll: tuple[str, ...] = ()
    aircraft_yaw: tuple[str, ...] = ()
    platform: tuple[str, str, str] | None = None
    """The aircraft's yaw, pitch and roll, where the camera's angles are measured from those."""
    height: tuple[str, ...] = ()
    sigma: tuple[str, ...] = ()
    nadir_pitch: float = -90.0
    """The pitch that this maker writes for a camera that looks straight down."""
    mount: Literal["gimbal", "fixed"] = "gimbal"
    make: str = ""
    """If set, the entry holds only where the EXIF make starts with this."""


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
        "Teledyne FLIR, as on a Teal 2",
        yaw=("exif:camerayaw",),
        pitch=("exif:camerapitch",),
        roll=("exif:cameraroll",),
        aircraft_yaw=("exif:platformyaw",),
        platform=("exif:platformyaw", "exif:platformpitch", "exif:platformroll"),
    ),
    Maker(
        "Pix4D's Camera tags",
        yaw=("camera:yaw",),
        pitch=("camera:pitch",),
        roll=("camera:roll",),
        height=("camera:abovegroundaltitude", "flir:mavrelativealtitude"),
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

# Cameras with a 3:2 sensor: the Phantom 4 Pro and RTK, Zenmuse X4S, X7 and P1, Air 2S, Mavic 2 Pro
# and Autel's EVO II Pro. The sizes are the other formats of the 1-inch sensor that most have.
THREE_TO_TWO_MODELS = ("fc6310", "fc6510", "fc6540", "zenmusep1", "fc3411", "l1d-20c", "xt705")
THREE_TO_TWO_SIZES = ((4864, 3648), (5472, 3078), (5472, 3076))

# Patterns for the EXIF make and model, in lower case.
THERMAL_MODELS = r"boson|lepton|vue pro|^flir$|^xt s$"
FALSE_COLOUR_MODELS = r"^survey[23].*_(rgn|ocn|ngb|nir|re|ndvi)$"
SPHERICAL_CAMERAS = r"ricoh theta|insta360|arashi vision|gopro max"
# These take both kinds of picture under one name, and only the thermal ones are 5:4.
DUAL_THERMAL_MODELS = (
    *("zh20t", "zh20n", "zh30t", "xt2", "mavic2-enterprise-advanced"),
    *("m3t", "m3td", "m30t", "m4t", "m4td", "xt709"),
)

# Patterns for the start of a file's name. DJI's have the time, a number, a letter for the lens and
# perhaps a waypoint's name: T is thermal, F a vegetation index and MS one band of a Mavic 3M.
THERMAL_NAMES = r"(DJI_(\d{14}_)?\d{4}_(T|THRM)|IRX_\d{4})(?![a-z\d])"
FALSE_COLOUR_NAMES = r"DJI_\d{14}_\d{4}_(F|MS_(G|R|RE|NIR))(?![a-z\d])"
