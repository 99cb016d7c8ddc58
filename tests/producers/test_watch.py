"""`send --watch` and the other ways of sending, against a real broker."""

import io
import json
import socket
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_producers.jpeg_completeness import has_all_its_parts, has_its_end
from ripemap_producers.logs.mavlink import mavutil
from ripemap_schemas.envelope import parse_envelope
from tests.support.commands import finish, free_port, wait_for, watching
from tests.support.flight_logs import flight_messages
from tests.support.photos import jpeg, noise
from tests.support.tcp_relay import TcpRelay
from tests.support.topics import inbox


def journalled(state):
    with closing(sqlite3.connect(state / "sent.db")) as journal:
        return journal.execute("SELECT count(*) FROM sent").fetchone()[0]


def test_it_waits_for_whole_files_and_a_dead_link_and_outlives_a_power_cut(bootstrap, tmp_path):
    card, radio = tmp_path / "card", TcpRelay(int(bootstrap.rpartition(":")[2]))
    photos = [jpeg(noise(n)) for n in range(3)]
    command = card, "--bootstrap", f"127.0.0.1:{radio.port}", "--topic", "watched", "--json"
    command += "--state", tmp_path
    radio.cut()
    with closing(radio), inbox(bootstrap, "watched") as messages:
        with watching(*command) as drone:
            card.mkdir()
            (card / "0.jpg").write_bytes(photos[0])
            (card / "1.jpg").write_bytes(photos[1][:-900] + bytes(900))
            wait_for(lambda: "as long as it takes" in drone.stderr.readline())
            radio.mend()
            wait_for(lambda: "link is back" in drone.stderr.readline())
            wait_for(lambda: journalled(tmp_path) == 1)
        (card / "2.jpg").write_bytes(photos[2])
        with watching(*command) as drone:
            wait_for(lambda: len(messages()) == 2)
            (card / "1.jpg").write_bytes(photos[1])
            wait_for(lambda: len(messages()) == 3)
            wait_for(lambda: journalled(tmp_path) == 3)
            drone.terminate()
            assert json.loads(finish(drone)[0]) == {"sent": 2}
        assert [message.value for message in messages()] == [photos[0], photos[2], photos[1]]
    assert [path.read_bytes() for path in sorted(card.iterdir())] == photos


def two_pictures():
    noise(1).save(both := io.BytesIO(), "MPO", save_all=True, append_images=[noise(2)])
    return both.getvalue()


@given(st.floats(0, 1), st.booleans())
def test_no_part_of_a_file_passes_for_the_whole(share, preallocated):
    whole = two_pictures()
    part = whole[: int(share * len(whole))].ljust(len(whole) * preallocated, b"\0")
    assert (has_its_end(part) and has_all_its_parts(part)) == (part == whole)


def test_a_camera_without_gps_gets_its_pose_from_live_mavlink(bootstrap, tmp_path):
    port, mav = free_port(), mavutil().mavlink.MAVLink(None, 1, 1)
    options = "--mavlink", f"udpin:127.0.0.1:{port}", "--pitch", -45, "--state", tmp_path / "state"
    with (
        watching(tmp_path, "--bootstrap", bootstrap, "--topic", "mavlink", *options) as drone,
        inbox(bootstrap, "mavlink") as messages,
        socket.socket(type=socket.SOCK_DGRAM) as radio,
    ):
        drone.stderr.readline()
        started = int(time.time())
        taken = f"{datetime.fromtimestamp(started + 2, UTC):%Y:%m:%d %H:%M:%S}"
        (tmp_path / "a.jpg").write_bytes(jpeg(lon=None, xmp={}, exif={"DateTimeOriginal": taken}))

        def fly_on():
            for message in flight_messages(mav, time.time() - started, start_s=started):
                radio.sendto(message.pack(mav), ("127.0.0.1", port))
            return messages()

        wait_for(fly_on, 30)
        pose = parse_envelope(messages()[0].headers[0][1]).pose
    assert (pose.lon, pose.height_m, pose.yaw, pose.pitch) == pytest.approx(
        (11.25002, 12, 90, -45), abs=2e-6
    )
