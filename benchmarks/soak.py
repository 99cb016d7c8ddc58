"""Run a live stream for half an hour, to see whether its memory and its disk stay level."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import resident_bytes, simulated, table
from benchmarks.latency import endless_photos, live_stream
from ripemap_common.files import find_pictures
from ripemap_producers.delivery import Message
from ripemap_schemas.envelope import Envelope

MINUTES, SHOWN_MINUTES, PAUSE_S = 30, 5, 3.0


def _megabytes_in(folder: Path) -> float:
    # A sparse index counts for what it takes, and Kafka may delete a file meanwhile.
    blocks = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            blocks += path.stat().st_blocks
    return 512 * blocks / 1e6


def measure(work: Path) -> str:
    flown = simulated(work / "flight", "--drones", 1, "--ordinary")
    rows, sent, photos, per_flight = [], 0, endless_photos(flown), len(find_pictures([flown]))
    (work := work / "stream").mkdir()
    with live_stream(work, "--orchard", flown / "orchard.geojson") as (producer, _):
        started = time.monotonic()
        for minute in range(SHOWN_MINUTES, MINUTES + 1, SHOWN_MINUTES):
            peaks = np.zeros(4)
            while time.monotonic() < started + 60 * minute:
                flight = Envelope(survey=f"survey {sent // per_flight}")
                sent += len(list(producer.deliver([Message("drone", flight, next(photos))])))
                own = psutil.Process()
                now = (
                    (resident_bytes(own) - own.memory_info().rss) / 1e6,
                    _megabytes_in(work / "kafka"),
                    _megabytes_in(work / "a.gpkg.ripemap"),
                    sum(path.stat().st_size for path in work.glob("a.gpkg*")) / 1e6,
                )
                peaks = np.maximum(peaks, now)
                time.sleep(max(0, started + sent * PAUSE_S - time.monotonic()))
            rows.append((minute, sent, *(f"{peak:,.0f}" for peak in peaks)))
    return table(("Minute", "Photos", "Memory", "Kafka's files", "Spark's files", "Atlas"), rows)
