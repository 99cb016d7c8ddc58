"""Time a photo from Kafka's acknowledgement to its answers in the atlas, at one a second."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count, cycle
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import text

from benchmarks.harness import BRIGHTON, peer_figure, ripemap, table
from ripemap_app.models import model_files
from ripemap_app.runtime.broker import Broker
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_common.files import find_pictures
from ripemap_producers.delivery import Message, PhotoProducer
from ripemap_producers.topic import Topic
from ripemap_schemas.envelope import DEFAULT_TOPIC, Envelope
from ripemap_schemas.examined import photo_id_of
from ripemap_streaming.examining import Examiner, ExaminerOptions

WARM_UP, TIMED, IDLE_S, AFTER_IDLE = 20, 60, 300, 20
GEOREFERENCED = text("SELECT 1 FROM photos WHERE photo_id = :id AND sigma_m IS NOT NULL")


def endless_photos(folder: Path = BRIGHTON) -> Iterator[bytes]:
    """Repeat a folder's photos for ever, each time with a new id."""
    originals = [path.read_bytes() for path in find_pictures([folder])]
    return (photo + str(number).encode() for number, photo in zip(count(), cycle(originals)))


@contextmanager
def live_stream(work: Path, *options: object) -> Iterator[tuple[PhotoProducer, psutil.Popen]]:
    """Run a broker and `ripemap stream`, and give a producer for it and its process."""
    open_atlas(Address(work / "a.gpkg"), write=True).close()
    with Broker(work) as broker:
        broker.wait_until_ready()
        stream = psutil.Popen(
            ripemap(
                "stream",
                "--atlas",
                work / "a.gpkg",
                "--bootstrap",
                broker.kafka.bootstrap,
                *options,
            )
        )
        try:
            with (
                closing(Topic(broker.kafka, DEFAULT_TOPIC)) as topic,
                closing(PhotoProducer(topic)) as producer,
            ):
                yield producer, stream
        finally:
            stream.terminate()
            stream.wait()


def delays(
    producer: PhotoProducer, file: Path, photos: Iterator[bytes], number: int
) -> list[float]:
    """Send photos a second apart, and give each one's seconds until it is georeferenced."""
    found = []
    with open_atlas(Address(file)) as atlas:
        for _ in range(number):
            began, photo = time.perf_counter(), next(photos)
            photo_id = photo_id_of(photo)
            list(producer.deliver([Message("drone", Envelope(), photo)]))
            acknowledged = time.perf_counter()
            while not atlas.value(GEOREFERENCED, id=photo_id):
                time.sleep(0.005)
            found.append(time.perf_counter() - acknowledged)
            time.sleep(max(0, began + 1 - time.perf_counter()))
    return found


def measure(work: Path) -> str:
    photos, examiner, own = (
        endless_photos(),
        Examiner(model_files((), None), ExaminerOptions(align=False)),
        [],
    )
    for _ in range(10):
        photo, started = next(photos), time.perf_counter()
        examiner.examine(photo, None)
        own.append(time.perf_counter() - started)
    compute_s, batch_s = float(np.median(own)), peer_figure("shortest_batch")
    # Copies of 18 photos would tie each to all the others, as no real flight does.
    with live_stream(work, "--no-align") as (producer, _):
        steady = delays(producer, work / "a.gpkg", photos, WARM_UP + TIMED)[WARM_UP:]
        time.sleep(IDLE_S)
        woken = delays(producer, work / "a.gpkg", photos, AFTER_IDLE)
    figures = {
        "Median": np.median(steady),
        "95th percentile": np.percentile(steady, 95),
        "The first photo after five idle minutes": woken[0],
        f"95th percentile of the {AFTER_IDLE} after them": np.percentile(woken, 95),
    }
    floor = (
        f"Times the photo's own {compute_s:.2f} s plus Spark's shortest batch of {batch_s:.2f} s"
    )
    return table(
        ("", "Seconds", floor),
        [(n, f"{s:.2f}", f"{s / (compute_s + batch_s):.2f}") for n, s in figures.items()],
    )
