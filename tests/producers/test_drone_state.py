"""What a drone keeps on disk, and what it says to its autopilot.

released/drone_state is the state folder of commit a33a031's `send /tmp/camera --watch --mavlink`.
It sent two photos, heard seconds 0 to 8 of `flight_messages`, and was killed.
"""

import json
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ripemap_common.errors import RipemapError
from ripemap_producers import journal
from ripemap_producers.journal import Journal
from ripemap_producers.logs import live
from ripemap_producers.logs.live import LiveTrajectory
from ripemap_producers.logs.mavlink import mavutil
from ripemap_producers.logs.trajectory import Mount
from ripemap_producers.source_files import SourceFile
from ripemap_producers.state_files import StateFile
from tests.support.commands import free_port, wait_for
from tests.support.flight_logs import TEN, flight_messages
from tests.support.paths import RELEASED

FILES = {"sent.db": ("sent", journal.MIGRATIONS), "mavlink.db": ("samples", live.MIGRATIONS)}
KILLED_HALFWAY = """
import json, os, sqlite3, sys
from pathlib import Path
from ripemap_producers.state_files import StateFile
path, connect = Path(sys.argv[1]), sqlite3.connect
def fatal(*arguments):
    (connection := connect(*arguments)).create_function("die", 0, lambda: os.kill(os.getpid(), 9))
    return connection
sqlite3.connect = fatal
table, migrations = json.loads(sys.argv[2])
spill = "CREATE TABLE large AS SELECT zeroblob(5000000)"
StateFile(path, [*migrations, [f"DROP TABLE {table}", spill, "SELECT die()"]], "").open()
"""


@pytest.fixture
def state(tmp_path):
    return Path(shutil.copytree(RELEASED / "drone_state", tmp_path / "state"))


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def opened(path):
    if path.name == "sent.db":
        return closing(Journal(path))
    return closing(LiveTrajectory(f"udpin:127.0.0.1:{free_port()}", path))


def assert_is_whole(state):
    ((destination,),) = query(state / "sent.db", "SELECT DISTINCT destination FROM sent")
    with opened(state / "sent.db") as sent, opened(state / "mavlink.db") as track:
        versions = sent.sent_to(destination)
        pose = track.around(TEN + 3).pose_at(TEN + 3, Mount())
    assert list(versions) == [SourceFile(Path(f"/tmp/camera/DJI_000{n}.JPG")).url for n in (0, 1)]
    assert all(version.endswith(" 1789380000000000000") for version in versions.values())
    assert (pose.lon, pose.height_m, pose.yaw) == pytest.approx((11.25003, 12, 90), abs=1e-7)
    assert [query(state / name, "PRAGMA user_version") for name in FILES] == [[(1,)], [(1,)]]


def test_the_first_release_s_state_opens_whole(state):
    assert_is_whole(state)


def test_a_migration_that_is_killed_loses_nothing_and_runs_again(state):
    for name, schema in FILES.items():
        script = sys.executable, "-c", KILLED_HALFWAY
        killed = subprocess.run([*script, state / name, json.dumps(schema)])
        assert killed.returncode == -signal.SIGKILL
    assert_is_whole(state)
    for name, (table, migrations) in FILES.items():
        before = query(state / name, f"SELECT * FROM {table}")
        later = [*migrations, [f"ALTER TABLE {table} ADD COLUMN more"]]
        StateFile(state / name, later, "").open().close()
        assert query(state / name, f"SELECT * FROM {table}") == [(*row, None) for row in before]


@pytest.mark.parametrize("name", FILES)
def test_a_newer_format_is_refused_untouched(state, name):
    query(state / name, "PRAGMA user_version=2")
    before = {path: path.read_bytes() for path in state.iterdir()}
    with pytest.raises(RipemapError, match=f"{name}: made by a newer Ripemap"):
        opened(state / name)
    assert {path: path.read_bytes() for path in state.iterdir()} == before


@pytest.mark.parametrize("name", FILES)
def test_only_a_damaged_file_is_to_be_removed(tmp_path, name):
    (tmp_path / name).write_text("rubbish" * 99)
    with pytest.raises(RipemapError, match=f"{name}: .*remove it"):
        opened(tmp_path / name)
    too_small = [["PRAGMA max_page_count=1", "CREATE TABLE a (b)"]]
    with pytest.raises(RipemapError, match=r"disk is full\. No photo is lost"):
        StateFile(tmp_path / "full.db", too_small, "").open()


def test_a_journal_that_was_cut_off_before_its_table_is_completed(tmp_path):
    query(tmp_path / "sent.db", "PRAGMA user_version=1")
    with opened(tmp_path / "sent.db") as sent:
        assert sent.sent_to("anywhere") == {}


def test_the_sender_imports_no_sqlalchemy():
    modules = "ripemap.main, ripemap_app.sending"
    code = f"import sys, {modules}; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("vehicle", [7, 255])
def test_it_asks_for_positions_with_no_heartbeat_and_not_as_the_ground_station(
    tmp_path, monkeypatch, vehicle
):
    """The autopilot is simulated. Like ArduPilot, it gives only its heartbeat until it is asked."""
    monkeypatch.setattr(live, "SAVED_EVERY_S", 0.05)
    monkeypatch.setattr(live, "ASKED_EVERY_S", 0.05)
    mav, heard = mavutil().mavlink.MAVLink(None, vehicle, 1), []
    with socket.socket(type=socket.SOCK_DGRAM) as autopilot:
        autopilot.bind(("127.0.0.1", 0))
        autopilot.settimeout(30)
        address = f"udpout:127.0.0.1:{autopilot.getsockname()[1]}"
        with closing(LiveTrajectory(address, tmp_path / "mavlink.db")) as track:
            while not heard or heard[-1].target_system != vehicle:
                data, sender = autopilot.recvfrom(300)
                heard += mav.parse_buffer(data)
                assert heard[-1].get_type() == "REQUEST_DATA_STREAM"
                autopilot.sendto(mav.heartbeat_encode(2, 3, 0, 0, 4).pack(mav), sender)
            for message in flight_messages(mav, 0):
                autopilot.sendto(message.pack(mav), sender)
            wait_for(lambda: track.around(TEN).has_fix, 30)
    assert {message.get_srcSystem() for message in heard} == {1, 7 if vehicle == 7 else 1}
