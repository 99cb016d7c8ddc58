"""Poses from flight logs, by `inspect --log`'s own path."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_producers.logs import attitude
from ripemap_producers.logs.mavlink import mavutil
from ripemap_producers.logs.mrk import Exposures
from ripemap_producers.logs.pose_lookup import ASSUMED_YAW, PoseLookup, read_log
from ripemap_producers.logs.trajectory import Mount, Sample, Trajectory, position
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.source_files import SourceFile
from ripemap_schemas.photo import PhotoTags, Pose
from tests.support.commands import json_lines
from tests.support.flight_logs import MRK, TEN, flight_messages
from tests.support.photos import jpeg

ANGLES = st.tuples(st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180))


def write_tlog(path):
    """The ground station's clock is wrong and uneven, and the fix is lost at second 6."""
    mav = mavutil().mavlink.MAVLink(None, 1, 1)
    path.write_bytes(
        b"".join(
            struct.pack(">Q", int((TEN + 1.4 * s - 100) * 1e6)) + message.pack(mav)
            for s in range(0, 10, 2)
            for message in flight_messages(mav, s, 1 if s == 6 else 3)
        )
    )
    return path


def test_a_log_places_photos_and_rejects_what_it_does_not_know(tmp_path):
    for name, time in (("a", "12:00:01"), ("b", "12:00:07"), ("c", "12:05:00")):
        (tmp_path / f"{name}.jpg").write_bytes(jpeg(lon=None, xmp={}, time=time))
    options = "--log", write_tlog(tmp_path / "f.tlog"), "--clock-offset", 7200, "--pitch", -90
    a, b, c = json_lines("inspect", tmp_path, *options)
    assert (a["lon"], a["lat"], a["height_m"]) == pytest.approx((11.25001, 46.5, 12), abs=1e-7)
    assert (a["yaw"], a["pitch"], a["roll"], a["source"]) == (90, -90, None, "log")
    assert "no GPS fix" in b["error"]
    assert "outside" in c["error"]


def test_a_fixed_camera_tilts_with_the_airframe(tmp_path):
    pose = read_log(write_tlog(tmp_path / "f.tlog")).pose_at(TEN + 1, Mount(True, -90))
    # With the right wing down, a camera under the belly looks to the left: north.
    assert (pose.yaw, pose.pitch) == pytest.approx((0, -70), abs=0.01)


def test_a_camera_s_own_attitude_beats_the_airframe_s(tmp_path):
    tags = PhotoTags(width=4, height=3, taken_at="2026-09-14T10:00:01", pose=Pose(yaw=5, pitch=-45))
    pose_lookup = PoseLookup([read_log(write_tlog(tmp_path / "f.tlog"))], 0, Mount())
    assert pose_lookup.pose_of("a", tags).filled_from(tags.pose).yaw == 5


def test_a_heading_is_not_given_as_the_camera_s_measured_yaw(tmp_path):
    (photo := tmp_path / "a.jpg").write_bytes(jpeg(lon=None, xmp={}, time="10:00:01"))
    heading_only = read_log(write_tlog(tmp_path / "f.tlog"))
    with pytest.warns(match="yaw is the aircraft's"):
        tags = (
            EnvelopeBuilder(pose_lookup=PoseLookup([heading_only], 0, Mount()))
            .outgoing_photo(SourceFile(photo))
            .tags
        )
    assert (tags.pose.yaw, tags.pose.pitch, ASSUMED_YAW in tags.notes) == (90, None, True)
    aimed = Sample(TEN + 1, "camera", attitude.from_angles(10, -45))
    both = PoseLookup(
        [heading_only, Trajectory("b", [position(TEN + 1, 11, 46), aimed])], 0, Mount()
    )
    tags = EnvelopeBuilder(pose_lookup=both).outgoing_photo(SourceFile(photo)).tags
    assert (tags.pose.yaw, tags.pose.pitch, ASSUMED_YAW in tags.notes) == (10, -45, False)


@given(ANGLES, ANGLES)
def test_attitudes_combine_as_rotations_do(body, mounted):
    def turn(angles):
        return Rotation.from_euler("ZYX", angles, degrees=True)

    found = attitude.to_angles(
        attitude.multiply(*(attitude.from_angles(*a) for a in (body, mounted)))
    )
    assert (turn(found).inv() * turn(body) * turn(mounted)).magnitude() < 1e-3


def test_interpolation_takes_the_short_way_round():
    samples = [position(0, 179.9, 1), position(2, -179.7, 1), position(60, 0, 1)]
    samples += [Sample(t, "heading", attitude.from_angles(yaw)) for t, yaw in ((0, 350), (2, 30))]
    pose = Trajectory("log", samples).pose_at(1, Mount())
    assert (pose.lon, pose.yaw) == pytest.approx((-179.9, 10))
    with pytest.raises(BadPhotoError, match="no GPS fix"):
        Trajectory("log", samples).pose_at(30, Mount())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"time,lat,lon\n{TEN:.0f},46.5,11.25\n{TEN + 2:.0f}000,46.5,11.25002"),
        (
            "a.csv",
            "Log\n\nDate;Time;Latitude;Longitude\n14.09.2026;10:00:00;46,5"
            ";11,25\n14.09.2026;10:00:02;46,5;11,25002",
        ),
        (
            "a.TXT",
            "timestamp\tlng\tlat\n2026-09-14T12:00:00+02:00\t11.25\t46.5\n"
            "2026:09:14 10:00:02\t11.25002\t46.5",
        ),
        (
            "a.gpx",
            '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>'
            '<trkpt lat="46.5" lon="11.25"><time>2026-09-14T10:00:00Z</time></trkpt>'
            '<trkpt lat="46.5" lon="11.25002"><time>2026-09-14T10:00:02Z</time></trkpt>'
            "</trkseg></trk></gpx>",
        ),
    ],
)
def test_tables_and_gpx_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    pose = read_log(tmp_path / name).pose_at(TEN + 1, Mount())
    assert (pose.lon, pose.lat) == pytest.approx((11.25001, 46.5), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "time,lat,lon\n01/02/2026 10:00:00,1,2", "line 2.*swapped"),
        ("a.csv", "time,lat,lon\n10:00:00,1,2", "lacks a date"),
        *(
            (f"a.{kind}", "rubbish" * 99, f"a.{kind}")
            for kind in ("bin", "tlog", "ulg", "gpx", "MRK")
        ),
    ],
)
def test_a_bad_log_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(RipemapError, match=cause):
        read_log(tmp_path / name)


def test_real_ardupilot_and_px4_logs(data):
    from pymavlink.DFReader import DFReader_binary
    from pyulog import ULog

    log = DFReader_binary(str(path := data / "logs/ardupilot/log171.bin"))
    fixes, track = list(iter(lambda: log.recv_match(type="GPS"), None)), read_log(path)
    with pytest.raises(BadPhotoError):
        track.pose_at(fixes[0]._timestamp, Mount())
    pose = track.pose_at(np.mean([fix._timestamp for fix in fixes[900:902]]), Mount())
    assert pose.lat == pytest.approx((fixes[900].Lat + fixes[901].Lat) / 2, abs=1e-8)
    assert (pose.pitch, pose.yaw is not None, -1 < pose.height_m < 12) == (None, True, True)
    gps = (
        ULog(str(path := data / "logs/px4/sample_log_small.ulg"))
        .get_dataset("vehicle_gps_position")
        .data
    )
    pose = read_log(path).pose_at(gps["time_utc_usec"][10] / 1e6, Mount())
    assert pose.metres_from(Pose(lon=gps["lon"][10] / 1e7, lat=gps["lat"][10] / 1e7)) < 0.3


def test_mrk_gives_the_sensor_s_rtk_position():
    marks = Exposures("t.MRK", MRK)
    pose = marks.pose_of("DJI_20260914120001_0001_V.JPG", TEN + 7201, Pose())
    assert (pose.source, pose.sigma_m, pose.altitude_m) == ("rtk", 0.02, 300)
    # The line's offsets from the antenna are already in its position.
    assert (pose.lon, pose.lat) == (11.25, 46.5)
    assert marks.pose_of("renamed.jpg", TEN + 3, Pose()).source == "log"
    for name, time_s, cause in (
        ("2", TEN, "no line"),
        ("4", TEN, "no GPS fix"),
        ("1", TEN + 400, "another"),
    ):
        with pytest.raises(BadPhotoError, match=cause):
            marks.pose_of(f"DJI_000{name}.JPG", time_s, Pose())


def test_the_real_mrk(data):
    pose = read_log(data / "logs/dji_mrk/sample.MRK").pose_of("DJI_0003.JPG", None, Pose())
    assert (pose.lon, pose.lat) == (26.74545663, 58.4040969)


def test_rows_that_share_a_second_keep_their_order(tmp_path):
    rows = [
        f"2026-09-14 12:00:0{n // 10} UTC+2,46.5,{11.25 - n * 1e-5:.5f},NaN" for n in range(4, 37)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["time,lat_deg,lon_deg,height", *rows]))
    track = read_log(tmp_path / "a.csv")
    found = [track.pose_at(TEN + seconds, Mount()).lon for seconds in (0.5, 2, 3.5)]
    assert found == pytest.approx([11.24995, 11.2498, 11.24965], abs=1e-7)
