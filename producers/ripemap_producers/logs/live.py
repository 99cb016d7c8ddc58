"""Live MAVLink, kept on disk so that a photo still finds its pose after a power cut."""

import json
import sqlite3
import threading
import time
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from ripemap_producers.logs.mavlink import MavlinkReader, mavutil
from ripemap_producers.logs.track import LONGEST_GAP_S, Sample, Track
from ripemap_schemas.errors import RipemapError

SAVED_EVERY_S, HEARTBEAT_EVERY_S, KEPT_SAMPLES = 0.5, 2.0, 5_000_000
SAMPLES_PER_S = 5
TABLE = """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;
CREATE TABLE IF NOT EXISTS samples (time_s REAL, kind TEXT, "values" TEXT);
CREATE INDEX IF NOT EXISTS samples_in_time ON samples (time_s)"""


def _hung_up() -> None:
    raise ConnectionError("the other end hung up")


class LiveTrack:
    """Listens from the moment it is made. `address` is pymavlink's, with ",BAUD" if serial."""

    def __init__(self, address: str, file: Path) -> None:
        self._address, self._file = address, file
        self._samples = sqlite3.connect(file, 60)
        self._samples.executescript(TABLE)
        self._stop = threading.Event()
        try:
            link = self._connect()
        except (OSError, ValueError, ImportError) as error:
            raise RipemapError(f"--mavlink {address}: {error}") from error
        self._thread = threading.Thread(target=self._keep_listening, args=(link,), daemon=True)
        self._thread.start()

    def _connect(self) -> Any:
        device, _, baud = self._address.partition(",")
        link = mavutil().mavlink_connection(device, baud=int(baud or 57_600), source_component=191)
        # At the end of a TCP stream, pymavlink would only print so, without pause.
        link.handle_eof = link.handle_disconnect = _hung_up
        return link

    def around(self, time_s: float) -> Track:
        """With the first and last positions too, so that a miss can say what is covered."""
        rows = self._samples.execute(
            """SELECT * FROM samples WHERE time_s BETWEEN ?1 - ?2 AND ?1 + ?2 UNION ALL
            SELECT * FROM (SELECT * FROM samples WHERE kind = ?3 ORDER BY time_s LIMIT 1) UNION ALL
            SELECT * FROM (SELECT * FROM samples WHERE kind = ?3 ORDER BY time_s DESC LIMIT 1)""",
            (time_s, LONGEST_GAP_S, "position"),
        )
        return Track("the MAVLink feed", (Sample(t, k, tuple(json.loads(v))) for t, k, v in rows))

    def _keep_listening(self, link: Any) -> None:
        with closing(sqlite3.connect(self._file, 60)) as store:
            while not self._stop.is_set():
                try:
                    with closing(link or self._connect()) as connected:
                        self._listen(connected, store)
                except (OSError, sqlite3.Error) as error:
                    warnings.warn(f"--mavlink {self._address}: {error}; trying on", stacklevel=1)
                    self._stop.wait(1)
                link = None

    def _listen(self, link: Any, store: sqlite3.Connection) -> None:
        reader, codes, next_beat_at = MavlinkReader(), mavutil().mavlink, 0.0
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
            if not heard and time.monotonic() > next_beat_at:
                # ArduPilot says nothing on a port until it is asked.
                link.mav.heartbeat_send(
                    codes.MAV_TYPE_ONBOARD_CONTROLLER, codes.MAV_AUTOPILOT_INVALID, 0, 0, 0
                )
                link.mav.request_data_stream_send(0, 0, codes.MAV_DATA_STREAM_ALL, SAMPLES_PER_S, 1)
                next_beat_at = time.monotonic() + HEARTBEAT_EVERY_S

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._samples.close()
