import csv
import io
import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from ripemap_schemas.envelope import Envelope, parse_envelope
from ripemap_schemas.errors import BadPhotoError
from ripemap_schemas.photo import Pose
from ripemap_schemas.tags import read_file_tags, read_tags
from ripemap_schemas.xmp import read_xmp
from tests.photos import DJI, jpeg, noise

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
    [b"", b"{", b"[]", b'{"version":2}', b'{"pose":{"lat":NaN}}', b"[" * 9999, struct.pack("d", 1)],
)
def test_malformed_envelopes_are_named(header):
    with pytest.raises(BadPhotoError, match="malformed envelope"):
        parse_envelope(header)
