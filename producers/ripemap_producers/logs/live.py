"""Listen to live MAVLink, and keep it on disk so that photos find their poses after a restart."""

import json
import sqlite3
import threading
import time
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from ripemap_common.errors import RipemapError
from ripemap_producers.logs.mavlink import MavlinkReader, mavutil
from ripemap_producers.logs.trajectory import LONGEST_GAP_S, Sample, Trajectory
from ripemap_producers.state_files import StateFile

SAVED_EVERY_S, ASKED_EVERY_S, KEPT_SAMPLES = 0.5, 2.0, 5_000_000
SAMPLES_PER_S = 5
# These are two MAVLink system ids and a component id.
USUAL_VEHICLE, GROUND_STATION, ONBOARD_COMPUTER = 1, 255, 191
MIGRATIONS = [
    # The first release made the same table, and gave the file no format.
    [
        'CREATE TABLE IF NOT EXISTS samples (time_s REAL, kind TEXT, "values" TEXT)',
        "CREATE INDEX IF NOT EXISTS samples_in_time ON samples (time_s)",
    ],
]


def _ask_for_positions(link: Any) -> None:
    """Ask the autopilot to report, as ArduPilot does not on a port until it is asked.

    This is the only message that Ripemap sends. It must never send a heartbeat, since an autopilot
    watches for those to stop: ArduPilot by their system id, whatever their type (MAV_GCS_SYSID,
    which can be any range), and PX4 by their type, an onboard computer's included.
    """
    vehicle = link.target_system  # It is 0, for all, until a vehicle's heartbeat is heard.
    link.mav.srcSystem = USUAL_VEHICLE if vehicle in (0, GROUND_STATION) else vehicle
    everything = mavutil().mavlink.MAV_DATA_STREAM_ALL
    link.mav.request_data_stream_send(vehicle, 0, everything, SAMPLES_PER_S, 1)


def _hung_up() -> None:
    raise ConnectionError("the other end hung up")


class LiveTrajectory:
    """Records an autopilot's samples in a background thread, from the moment it is made.

    `address` is a pymavlink connection string, with ",BAUD" after a serial port.
    """

    def __init__(self, address: str, file: Path) -> None:
        self._address = address
        self._file = StateFile(file, MIGRATIONS, "photos not yet sent will need the flight's --log")
        self._samples = self._file.open()
        with self._file.errors():
            self._samples.execute("PRAGMA journal_mode=WAL")
        self._stop = threading.Event()
        self._failure: RipemapError | None = None
        try:
            link = self._connect()
        except (OSError, ValueError, ImportError) as error:
            self._samples.close()
            raise RipemapError(f"--mavlink {address}: {error}") from error
        self._thread = threading.Thread(target=self._keep_listening, args=(link,), daemon=True)
        self._thread.start()

    def _connect(self) -> Any:
        device, _, baud = self._address.partition(",")
        link = mavutil().mavlink_connection(
            device,
            int(baud or 57_600),
            source_system=USUAL_VEHICLE,
            source_component=ONBOARD_COMPUTER,
        )
        # At the end of a TCP stream, pymavlink would only print so, without pause.
        link.handle_eof = link.handle_disconnect = _hung_up
        return link

    def around(self, time_s: float) -> Trajectory:
        """Give the recorded trajectory for a few seconds on either side of a time.

        It also has the first and last positions, so that an error can say what time is covered.
        """
        if self._failure:
            raise self._failure
        sql = """SELECT * FROM samples WHERE time_s BETWEEN ?1 - ?2 AND ?1 + ?2 UNION ALL
            SELECT * FROM (SELECT * FROM samples WHERE kind = ?3 ORDER BY time_s LIMIT 1) UNION ALL
            SELECT * FROM (SELECT * FROM samples WHERE kind = ?3 ORDER BY time_s DESC LIMIT 1)"""
        with self._file.errors():
            rows = self._samples.execute(sql, (time_s, LONGEST_GAP_S, "position")).fetchall()
        return Trajectory(
            "the MAVLink feed", (Sample(t, k, tuple(json.loads(v))) for t, k, v in rows)
        )

    def _keep_listening(self, link: Any) -> None:
        try:
            with self._file.errors(), closing(self._file.open()) as store:
                while not self._stop.is_set():
                    try:
                        with closing(link or self._connect()) as connected:
                            self._listen(connected, store)
                    except OSError as error:
                        warnings.warn(
                            f"--mavlink {self._address}: {error}; trying again", stacklevel=1
                        )
                        self._stop.wait(1)
                    link = None
        except RipemapError as error:
            # Without its samples, the next photo would be blamed for having no position.
            self._failure = error

    def _listen(self, link: Any, store: sqlite3.Connection) -> None:
        reader, next_request_at = MavlinkReader(), 0.0
        while not self._stop.is_set():
            heard: list[Sample] = []
            until = time.monotonic() + SAVED_EVERY_S
            while (left := until - time.monotonic()) > 0:
                if message := link.recv_match(blocking=True, timeout=left):
                    heard += reader.samples(message, time.time())
            with store:
                rows = [(*sample[:2], json.dumps(sample.values)) for sample in heard]
                store.executemany("INSERT INTO samples VALUES (?, ?, ?)", rows)
                oldest = f"(SELECT max(rowid) - {KEPT_SAMPLES} FROM samples)"
                store.execute(f"DELETE FROM samples WHERE rowid < {oldest}")
            if not heard and time.monotonic() > next_request_at:
                _ask_for_positions(link)
                next_request_at = time.monotonic() + ASKED_EVERY_S

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._samples.close()
