"""Reading a photo's pose, lens and time from each maker's tags."""

import csv
import io
import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.TiffImagePlugin import IFDRational
from scipy.spatial.transform import Rotation

from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_common.errors import BadPhotoError
from ripemap_schemas.envelope import Envelope, parse_envelope
from ripemap_schemas.photo import Pose
from ripemap_schemas.tags.clock import DAY_APART, FROM_GPS, GPS_WRONG, RESET, ROLLED_OVER
from ripemap_schemas.tags.lens import CROPPED, ZOOM_IN_DOUBT
from ripemap_schemas.tags.pose import AIRCRAFT_YAW
from ripemap_schemas.tags.reading import read_file_tags, read_tags
from ripemap_schemas.tags.xmp import read_xmp
from tests.support.photos import DJI, LAT, LON, claiming_size, jpeg, noise

DEWARP = "2022-06-08;300.0,301.0,2.0,-1.0,-0.11,0.01,0.0,0.0,-0.02"


def tags_of(envelope=None, **options):
    return read_tags(io.BytesIO(jpeg(**options)), envelope or Envelope())


def attitude(tags):
    return tags.pose.yaw, tags.pose.pitch, tags.pose.roll


def test_real_photos_agree_with_exiftool(data):
    rows = list(csv.DictReader((data / "flights/expected_tags.csv").read_text().splitlines()))
    assert len(rows) == 44
    for row in rows:
        tags = read_file_tags(data / row["path"])
        columns = {"lat": "lat", "lon": "lon", "altitude_m": "gps_alt"}
        if row["gimbal_yaw"]:
            columns |= {"height_m": "relative_alt"} | {
                a: f"gimbal_{a}" for a in ("yaw", "pitch", "roll")
            }
        for field, column in columns.items():
            wanted = pytest.approx(float(row[column]), abs=1e-6) if row[column] else None
            assert getattr(tags.pose, field) == wanted, (row["path"], field)
        assert tags.orientation == int(row["orientation"] or 1)
        size = int(row["width"]), int(row["height"])
        assert (tags.width, tags.height) == (size[::-1] if tags.orientation > 4 else size)
        assert (tags.taken_at or "")[:19] == row["datetime_original"].replace(":", "-", 2).replace(
            " ", "T"
        )


def test_sensefly_with_stale_pixel_size(data):
    tags = read_file_tags(data / "flights/seneca/IMG_0473.jpg")
    assert attitude(tags) == pytest.approx((38.049, -83.303, -14.179), abs=1e-3)
    assert (tags.pose.mount, round(tags.pose.height_m, 1)) == ("fixed", 71.3)
    assert tags.lens.focal_x == pytest.approx(4.3 / 6.198 * 3600, rel=1e-3)
    assert tags.taken_at == "2013-06-04T13:40:24-04:00"


def test_makernote_serves_when_a_resize_has_wiped_the_xmp(data):
    original, out = Image.open(data / "flights/brighton_beach/DJI_0018.JPG"), io.BytesIO()
    original.reduce(4).save(out, "JPEG", exif=original.getexif(), xmp=b"")
    tags = read_tags(io.BytesIO(out.getvalue()))
    assert attitude(tags) == (45, -89.9, 0)
    assert tags.pose.height_m is None
    assert tags.lens.focal_x == pytest.approx(3.61 / 6.17 * 1000, rel=0.02)


SKYDIO_ELEMENTS = """<drone-skydio:CameraOrientationNED rdf:parseType="Resource">
<drone-skydio:Roll>1</drone-skydio:Roll><drone-skydio:Pitch>-60</drone-skydio:Pitch>
<drone-skydio:Yaw>30</drone-skydio:Yaw></drone-skydio:CameraOrientationNED>"""
SKYDIO_ATTRIBUTES = """<drone-skydio:CameraOrientationFLU drone-skydio:Yaw="99"/>
<drone-skydio:CameraOrientationNED drone-skydio:Roll="1" drone-skydio:Pitch="-60"
drone-skydio:Yaw="30"/>"""
PIX4D = {"Camera:Yaw": 30, "Camera:Pitch": 30, "Camera:Roll": 1}


def angles(pattern):
    return {pattern.format(name): v for name, v in (("Yaw", 30), ("Pitch", -60), ("Roll", 1))}


@pytest.mark.parametrize(
    ("make", "xmp", "elements", "mount"),
    [
        (
            "DJI",
            angles("drone-dji:Gimbal{}Degree") | {"drone-dji:FlightYawDegree": 99},
            "",
            "gimbal",
        ),
        ("Parrot", angles("drone-parrot:Camera{}Degree") | {"Camera:Pitch": 3}, "", "gimbal"),
        ("Skydio", {}, SKYDIO_ELEMENTS, "gimbal"),
        ("Skydio", {}, SKYDIO_ATTRIBUTES, "gimbal"),
        ("Autel Robotics", angles("drone:Gimbal{}Degree"), "", "gimbal"),
        ("Autel Robotics", PIX4D, "", "gimbal"),
        ("senseFly", PIX4D, "", "fixed"),
    ],
)
def test_each_maker_gives_the_same_attitude(make, xmp, elements, mount):
    tags = tags_of(main={"Make": make}, xmp=xmp, elements=elements)
    assert (attitude(tags), tags.pose.mount) == ((30, -60, 1), mount)


def test_height_as_a_fraction():
    assert tags_of(xmp={"Camera:AboveGroundAltitude": "61/2"}).pose.height_m == 30.5


def test_phone_gives_a_heading_and_nothing_more():
    assert attitude(tags_of(xmp={}, gps={"GPSImgDirection": 200.0})) == (200, None, None)


def test_half_roll_at_nadir_is_a_half_turn():
    xmp = DJI | {"drone-dji:GimbalRollDegree": 180, "drone-dji:GimbalYawDegree": -150}
    assert attitude(tags_of(xmp=xmp)) == (30, -90, 0)


def test_a_silent_gimbal_is_not_a_level_one():
    xmp = DJI | {"drone-dji:GimbalPitchDegree": 0, "drone-dji:FlightYawDegree": 179.9}
    assert attitude(tags_of(xmp=xmp)) == (179.9, None, None)


@pytest.mark.parametrize(
    "options",
    [{"lon": 0, "lat": 0}, {"lat": 91}, {"gps": {"GPSLatitude": (46, 30, IFDRational(0, 0))}}],
)
def test_no_fix(options):
    assert tags_of(**options).pose.lon is None


def test_options_supply_only_what_is_missing():
    envelope = Envelope(pose=Pose(height_m=35, yaw=10))
    pose = tags_of(envelope, xmp={"drone-dji:GimbalYawDegree": 70}).pose
    assert (pose.height_m, pose.yaw, pose.pitch) == (35, 70, None)


def test_a_supplied_height_replaces_one_below_the_take_off_point():
    downhill = DJI | {"drone-dji:RelativeAltitude": -5}
    assert tags_of(Envelope(pose=Pose(height_m=20)), xmp=downhill).pose.height_m == 20


def test_a_better_position_keeps_the_tagged_attitude():
    pose = tags_of(Envelope(pose=Pose(lon=1, lat=2, source="rtk")), xmp=PIX4D).pose
    assert (pose.lon, pose.pitch, pose.mount) == (1, -60, "fixed")


def test_rtk_uncertainty():
    stds = {"drone-dji:RtkStdLon": 0.01, "drone-dji:RtkStdLat": 0.02}
    fixed = tags_of(xmp=DJI | stds | {"drone-dji:RtkFlag": 50}).pose
    assert (fixed.sigma_m, fixed.source) == (0.02, "rtk")
    assert tags_of(xmp=DJI | stds | {"drone-dji:RtkFlag": 0}).pose.sigma_m is None


def test_digital_zoom_counts_once():
    plain, zoomed = tags_of().lens.focal_x, {"DigitalZoomRatio": 2.0}
    assert tags_of(exif=zoomed).lens.focal_x == 2 * plain
    assert tags_of(exif=zoomed, main={"Make": "Apple"}).lens.focal_x == plain


def test_dewarp_data_applies_unless_already_applied():
    xmp = DJI | {"drone-dji:DewarpData": DEWARP}
    assert tags_of(xmp=xmp).lens.distortion == [-0.11, 0.01, 0, 0, -0.02]
    assert not any(tags_of(xmp=xmp | {"drone-dji:DewarpFlag": 1}).lens.distortion)
    halved = tags_of(image=noise(size=(160, 120)), xmp=xmp, exif={"ExifImageWidth": 320}).lens
    assert (halved.focal_x, halved.offset_x) == (150, 1)


P4P_SIZES = [(5472, 3648), (4864, 3648), (5472, 3078), (3648, 5472), (1216, 912)]


def lens_tags(size, xmp=(), model="FC6310", **exif):
    """Of a picture that claims this size."""
    photo = jpeg(xmp=DJI | dict(xmp), main={"Model": model}, exif=exif)
    return read_tags(io.BytesIO(claiming_size(photo, *size)))


def calibrated(x=2736, y=1824, prefix="drone-dji"):
    values = {"FocalLength": 3666.67, "OpticalCenterX": x, "OpticalCenterY": y}
    return {f"{prefix}:Calibrated{name}": value for name, value in values.items()}


@pytest.mark.parametrize("size", P4P_SIZES)
@pytest.mark.parametrize(("xmp", "within"), [({}, 0.006), (calibrated(), 1e-6)])
def test_a_phantom_4_pro_has_one_focal_length_in_every_format(size, xmp, within):
    # Its lens is 8.8 mm and its pixels are 2.4 microns.
    wanted = 3666.67 / (4 if size == (1216, 912) else 1)
    assert lens_tags(size, xmp).lens.focal_x == pytest.approx(wanted, rel=within)


def test_other_sensors_keep_their_own_shape():
    def focal(size, **exif):
        return lens_tags(size, model="other", **exif).lens.focal_x

    assert focal((4000, 2250)) == focal((4000, 3000)) == pytest.approx(24 * 5000 / 43.267, rel=1e-4)
    assert focal((3000, 3000)) == focal((4000, 3000))
    assert focal((4864, 3648)) == pytest.approx(3648)
    assert focal((6000, 3376), FocalLength=16.0) == pytest.approx(24 * 6000 / 36)


@pytest.mark.parametrize("prefix", ["drone-dji", "drone"])
def test_a_calibration_follows_a_resize(prefix):
    xmp = calibrated(2746, 1820, prefix)
    stale = lens_tags((2736, 1824), xmp, ExifImageWidth=5472, ExifImageHeight=3648)
    lens = stale.lens
    assert (lens.focal_x, lens.offset_x, lens.offset_y, stale.notes) == (1833.335, 5, -2, [])
    rewritten = lens_tags((2736, 1824), xmp, ExifImageWidth=2736, ExifImageHeight=1824)
    assert rewritten.lens.focal_x == pytest.approx(1833.3, rel=0.005)


@pytest.mark.parametrize("xmp", [{}, calibrated()])
def test_a_crop_keeps_its_scale_and_is_noted(xmp):
    tags = lens_tags((3000, 2900), xmp, ExifImageWidth=5472, ExifImageHeight=3648)
    assert (tags.lens.focal_x, tags.notes) == (pytest.approx(3666.67, rel=0.006), [CROPPED])


def test_a_calibration_of_zero_is_none_and_a_measured_one_comes_first():
    assert lens_tags((5472, 3648), dict.fromkeys(calibrated(), 0)).lens.focal_x == 3648
    measured = calibrated() | {"drone-dji:DewarpData": "2020-01-01;3700,3701,0,0,0,0,0,0,0"}
    assert lens_tags((5472, 3648), measured).lens.focal_x == 3700


def test_doubts_about_the_yaw_and_the_zoom_are_noted():
    zoomed = {"DigitalZoomRatio": 2.0}
    assert tags_of(exif=zoomed, main={"Make": "Other"}).notes == [ZOOM_IN_DOUBT]
    assert tags_of(exif=zoomed, main={"Make": "Apple"}).notes == []
    aircraft = {"drone-dji:FlightYawDegree": 120, "drone-dji:GimbalPitchDegree": -90}
    assert tags_of(xmp=aircraft).notes == [AIRCRAFT_YAW]
    assert tags_of(xmp=aircraft | DJI).notes == []


def flir_tags(platform, camera):
    xmp = {
        f"exif:{part}{name}": f"{round(angle * 1000)}/1000"
        for part, values in (("Platform", platform), ("Camera", camera))
        for name, angle in zip(("Yaw", "Pitch", "Roll"), values, strict=False)
    }
    return tags_of(Envelope(pose=Pose(height_m=10)), xmp=xmp, main={"Make": "Teledyne FLIR"})


def test_teledyne_flir_angles_count_from_the_aircraft_s():
    assert attitude(flir_tags((319, -4, 0), (360, -54, 0))) == (-41, -58, 0)
    assert attitude(flir_tags((30, 2, 5), (0, -90, 0))) == (30, -88, 5)
    assert attitude(flir_tags((), (30, -60, 1))) == (30, -60, 1)


@given(st.floats(0, 360), st.floats(-20, 20), st.floats(-20, 20), st.floats(-90, 0))
def test_a_camera_on_a_tilted_aircraft_looks_where_the_two_turns_point(yaw, pitch, roll, tilt):
    camera = camera_of(flir_tags((yaw, pitch, roll), (0, tilt, 0)), LocalFrame(LON, LAT))
    turn = Rotation.from_euler("ZYX", [[yaw, pitch, roll], [0, tilt, 0]], degrees=True)
    north, east, down = (turn[0] * turn[1]).apply([1, 0, 0])
    assert camera.rotation[:, 2] == pytest.approx([east, north, -down], abs=1e-3)


@pytest.mark.parametrize(
    ("clock", "gps", "lon", "taken_at", "notes"),
    [
        ("2026:09:14 10:00:00", "2026:09:14 8 0 2", 11, "2026-09-14T10:00:00+02:00", []),
        ("2000:01:01 00:03:00", "2026:09:14 8 0 2", 11, "2026-09-14T09:00:02+01:00", [FROM_GPS]),
        ("2025:09:14 10:00:00", "2026:09:14 8 0 2", 11, "2026-09-14T09:00:02+01:00", [FROM_GPS]),
        ("2037:09:14 10:00:00", "2026:09:14 8 0 2", 11, "2026-09-14T09:00:02+01:00", [FROM_GPS]),
        ("0000:00:00 00:00:00", "2026:09:14 8 0 2", 11, "2026-09-14T09:00:02+01:00", []),
        # The local day is not the day in Greenwich.
        ("2000:01:01 00:03:00", "2026:03:09 21 0 0", 176, "2026-03-10T09:00:00+12:00", [FROM_GPS]),
        ("2000:01:01 00:03:00", "2026:09:15 1 0 0", -120, "2026-09-14T17:00:00-08:00", [FROM_GPS]),
        ("2026:03:10 10:00:00", "2026:03:09 21 0 0", 176, "2026-03-10T10:00:00+13:00", []),
        ("2026:03:10 10:00:00", "2026:03:11 8 0 0", 11, "2026-03-10T10:00:00", [DAY_APART]),
        ("2000:01:01 00:03:00", "2026:09:14", 11, "2026-09-14T00:03:00", [FROM_GPS]),
        ("2026:09:14 10:00:00", "2007:01:29 8 0 0", 11, "2026-09-14T10:00:00+02:00", [ROLLED_OVER]),
        ("2026:09:14 10:00:00", "2046:04:30 8 0 0", 11, "2026-09-14T10:00:00+02:00", [ROLLED_OVER]),
        (
            "2000:01:01 00:03:00",
            "2007:01:29 8 0 0",
            11,
            "2026-09-14T09:00:00+01:00",
            [FROM_GPS, ROLLED_OVER],
        ),
        ("2026:09:14 10:00:00", "2003:05:05 8 0 0", 11, "2026-09-14T10:00:00", [GPS_WRONG]),
        ("2026:09:14 10:00:00", "1980:01:06 0 0 9", 11, "2026-09-14T10:00:00", []),
        ("2000:01:01 00:03:00", "1980:01:06 0 0 9", 11, "2000-01-01T00:03:00", [RESET]),
        ("2000:01:01 00:03:00", "2000:01:01 0 3 0", 11, "2000-01-01T00:03:00+00:00", [RESET]),
        ("2018:01:01 00:10:00", "", 11, "2018-01-01T00:10:00", [RESET]),
        ("2027:01:01 10:00:00", "", 176, "2027-01-01T10:00:00", []),
    ],
)
def test_the_clock_is_checked_against_gps(clock, gps, lon, taken_at, notes):
    day, *time = gps.split(" ")
    stamp = {"GPSDateStamp": day} | ({"GPSTimeStamp": tuple(map(int, time))} if time else {})
    tags = tags_of(lon=lon, exif={"DateTimeOriginal": clock}, gps=stamp)
    assert (tags.taken_at, tags.notes) == (taken_at, notes)


def test_a_gps_date_takes_the_tagged_zone_only_if_that_fits_the_place():
    def taken_at(zone):
        exif = {"DateTimeOriginal": "2000:01:01 00:03:00", "OffsetTimeOriginal": zone}
        xmp = {"drone-dji:UTCAtExposure": "2026-09-14T08:00:02.25"}
        return tags_of(exif=exif, xmp=xmp).taken_at

    assert taken_at("+02:00") == "2026-09-14T10:00:02.250000+02:00"
    assert taken_at("+08:00") == "2026-09-14T09:00:02.250000+01:00"


def test_a_gps_date_without_a_fix_is_not_believed():
    void = {"GPSDateStamp": "2021:01:05", "GPSTimeStamp": (8, 0, 0), "GPSStatus": "V"}
    assert tags_of(gps=void).taken_at == "2026-09-14T10:00:00"


def test_a_clock_gets_a_zone_only_from_the_tags():
    assert tags_of().taken_at == "2026-09-14T10:00:00"
    assert tags_of(exif={"OffsetTimeOriginal": "-07:00"}).taken_at == "2026-09-14T10:00:00-07:00"
    assert tags_of(exif={"DateTimeOriginal": "0000:00:00 00:00:00"}).taken_at is None


def test_xmp_entities_are_not_expanded():
    assert read_xmp(b'<!DOCTYPE a [<!ENTITY e "text">]><a:b>&e;</a:b>') == {}


WHOLE = jpeg(xmp=DJI | {"drone-dji:DewarpData": DEWARP})


@given(
    st.lists(st.tuples(st.integers(3, 900), st.integers(0, 255)), max_size=12), st.integers(0, 2000)
)
def test_damaged_headers_give_tags_or_a_reason(changes, length):
    damaged = bytearray(WHOLE)
    for place, value in changes:
        damaged[place] = value
    with suppress(BadPhotoError):
        assert read_tags(io.BytesIO(damaged[:length])).width > 0


@given(st.floats(-179.9, 179.9), st.floats(0.001, 89.9), st.sampled_from([-1, 1]))
def test_position_survives_in_every_hemisphere(lon, lat, side):
    pose = tags_of(lon=lon, lat=lat * side).pose
    assert (pose.lon, pose.lat) == pytest.approx((lon, lat * side), abs=1e-8)


@pytest.mark.parametrize(
    "header",
    [
        b"",
        b"{",
        b"[]",
        b'{"version":"x"}',
        b'{"pose":{"lat":NaN}}',
        b"[" * 9999,
        struct.pack("d", 1),
    ],
)
def test_malformed_envelopes_are_named(header):
    with pytest.raises(BadPhotoError, match="malformed envelope"):
        parse_envelope(header)
