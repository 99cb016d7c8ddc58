"""Half an hour of a live stream: do its memory and its disk stay level?"""

import time
from pathlib import Path

import psutil

from benchmarks.harness import resident_bytes, simulated, table
from benchmarks.latency import endless_photos, live_stream
from ripemap_producers.delivery import Message
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.files import find_pictures

MINUTES, SHOWN_MINUTES, PAUSE_S = 30, 5, 3.0


def _bytes_in(folder: Path) -> int:
    # A sparse index counts for what it takes, and Kafka may delete a file meanwhile.
    total = 0
    for path in folder.rglob("*"):
        try:
            total += 512 * path.stat().st_blocks
        except FileNotFoundError:
            continue
    return total


def measure(work: Path) -> str:
    flown = simulated(work / "flight", "--drones", 1, "--ordinary")
    rows, sent, photos, per_flight = [], 0, endless_photos(flown), len(find_pictures([flown]))
    (work := work / "stream").mkdir()
    with live_stream(work, "--orchard", flown / "orchard.geojson") as (courier, _):
        started = time.monotonic()
        for minute in range(SHOWN_MINUTES, MINUTES + 1, SHOWN_MINUTES):
            memory = disk = 0
            while time.monotonic() < started + 60 * minute:
                flight = Envelope(survey=f"survey {sent // per_flight}")
                sent += len(list(courier.deliver([Message("drone", flight, next(photos))])))
                atlas = sum(path.stat().st_size for path in work.glob("a.gpkg*") if path.is_file())
                memory = max(
                    memory, resident_bytes(psutil.Process()) - psutil.Process().memory_info().rss
                )
                disk = max(disk, _bytes_in(work) - atlas)
                time.sleep(max(0, started + sent * PAUSE_S - time.monotonic()))
            rows.append(
                (minute, sent, f"{memory / 1e9:.2f}", f"{disk / 1e6:.0f}", f"{atlas / 1e6:.0f}")
            )
    return table(
        (
            "Minute",
            "Photos",
            "Peak memory, GB",
            "Peak of Kafka's and Spark's files, MB",
            "Atlas, MB",
        ),
        rows,
    )
