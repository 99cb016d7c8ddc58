"""PX4 logs, written here with the topics and fields of PX4's message definitions."""

import struct

import pytest

from ripemap_producers.logs.attitude import from_angles
from ripemap_producers.logs.pose_lookup import read_log
from ripemap_producers.logs.trajectory import Mount
from tests.support.flight_logs import TEN

CODES = {"uint64_t": "Q", "uint8_t": "B", "uint16_t": "H", "int32_t": "i", "double": "d"}
CODES |= {"float": "f", "float[4]": "4f"}
TIME, SECONDS = "uint64_t timestamp;", range(20)
FIX = "uint8_t fix_type;uint64_t time_utc_usec;"
NEWEST = f"{TIME}double longitude;double latitude;double altitude_msl;{FIX}"
DEGREES = f"{TIME}double longitude_deg;double latitude_deg;double altitude_msl_m;{FIX}"
WHOLE_NUMBERS = f"{TIME}int32_t lon;int32_t lat;int32_t alt;{FIX}"
POSE = f"{TIME}float[4] q;"
AIRFRAME = from_angles(90, -5, 3)


def write_ulog(path, topics):
    """`topics` has each one's fields and rows. A row starts with its time in seconds."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    formats, data = [message("F", f"receiver_report:{NEWEST}".encode())], []
    for number, (name, (fields, rows)) in enumerate(topics.items()):
        formats.append(message("F", f"{name}:{fields}".encode()))
        data.append(message("A", struct.pack("<BH", 0, number) + name.encode()))
        flat = fields.replace("receiver_report receiver;", NEWEST).split(";")[:-1]
        layout = "<H" + "".join(CODES[field.split()[0]] for field in flat)
        for seconds, *values in rows:
            data.append(message("D", struct.pack(layout, number, int(seconds * 1e6), *values)))
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + b"".join(formats + data))
    return read_log(path)


def fixes(*place):
    return [(s, *place, 3, int((TEN + s) * 1e6)) for s in SECONDS]


@pytest.mark.parametrize(
    ("topic", "fields", "rows"),
    [
        ("vehicle_gnss", f"{TIME}receiver_report receiver;", fixes(0, 11.25, 46.5, 300)),
        ("sensor_gnss", NEWEST, fixes(11.25, 46.5, 300)),
        ("vehicle_gps_position", DEGREES, fixes(11.25, 46.5, 300)),
        ("vehicle_gps_position", WHOLE_NUMBERS, fixes(112_500_000, 465_000_000, 300_000)),
    ],
)
def test_each_release_s_gps_topic(tmp_path, topic, fields, rows):
    pose = write_ulog(tmp_path / "a.ulg", {topic: (fields, rows)}).pose_at(TEN + 1.5, Mount())
    assert (pose.lon, pose.lat, pose.altitude_m) == (11.25, 46.5, 300)


def flight(path, **more):
    usual = {
        "sensor_gnss": (NEWEST, fixes(11.25, 46.5, 300)),
        "vehicle_attitude": (POSE, [(s, *AIRFRAME) for s in SECONDS]),
        "gimbal_manager_set_attitude": (POSE, [(s, *from_angles(0, -30)) for s in SECONDS]),
    }
    track = write_ulog(path / "a.ulg", usual | more)
    return lambda s: ((pose := track.pose_at(TEN + s, Mount())).yaw, pose.pitch)


def test_a_default_log_has_the_gimbal_s_angles_only_at_its_captures(tmp_path):
    aimed = from_angles(120, -60)
    captures = [(2.6, *aimed), (4.6, *aimed), (6.6, *AIRFRAME), (8.6, *aimed)]
    angles_at = flight(tmp_path, camera_capture=(POSE, captures))
    assert [angles_at(s) for s in (2, 4, 8)] == [pytest.approx((120, -60), abs=0.01)] * 3
    # Where the gimbal did not report, PX4 wrote the airframe's attitude.
    assert [angles_at(s) for s in (6, 15)] == [(pytest.approx(90), None)] * 2


def test_what_a_gimbal_was_told_to_do_is_not_a_measurement(tmp_path):
    assert flight(tmp_path)(5) == (pytest.approx(90), None)


def test_a_gimbal_s_own_reports_are_used_where_they_are_logged(tmp_path):
    reports = f"{POSE}uint16_t device_flags;", [(s, *from_angles(10, -45), 0) for s in SECONDS]
    angles_at = flight(tmp_path, gimbal_device_attitude_status=reports)
    assert angles_at(5) == pytest.approx((100, -45), abs=0.01)
