"""Time labelling from Kafka to the atlas, beside the stock recipe, Daft and a bare pool."""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.harness import BRIGHTON, distinct_copies, peer_figure, table, time_run
from ripemap_app.models import INCEPTION, model_files
from ripemap_common.cores import core_count
from ripemap_streaming.examining import Examiner, ExaminerOptions

LABELS_ALONE = ("--model", INCEPTION, "--no-align")
PHOTOS, PEER_PHOTOS = 500, 140


@cache
def _examiner() -> Examiner:
    return Examiner(model_files([INCEPTION], None), ExaminerOptions(align=False))


def _examine(path: Path) -> None:
    _examiner().examine(path.read_bytes(), None)


def bare_pool_rate(folder: Path) -> float:
    """Give the photos a second that a process pool examines, with no Kafka, Spark or atlas."""
    paths = sorted(folder.iterdir())
    with ProcessPoolExecutor(core_count()) as pool:
        list(pool.map(_examine, paths[:8]))
        started = time.perf_counter()
        list(pool.map(_examine, paths))
        return len(paths) / (time.perf_counter() - started)


def measure(work: Path) -> str:
    originals = sorted(BRIGHTON.glob("*.JPG"))
    many, few = (distinct_copies(originals, n, work / str(n)) for n in (PHOTOS, PEER_PHOTOS))
    ours, model = time_run(many, work / "a.gpkg", *LABELS_ALONE), model_files([INCEPTION], None)[0]
    rates = {
        "The stock recipe: a pandas UDF, a full decode and Keras `predict`": peer_figure(
            "stock_recipe", few
        ),
        **{
            f"Daft, with its own decode and resize and the same int8 model in {runtime}": (
                peer_figure("daft_labels", few, model, core_count(), runtime, apart=True)
            )
            for runtime in ("LiteRT", "OpenVINO")
        },
        "Ripemap's own function in a plain process pool": bare_pool_rate(few),
        "Ripemap with all its processes on one core": time_run(
            few, work / "b.gpkg", *LABELS_ALONE, pinned=True
        ).photos_per_s,
    }
    flight = time_run(BRIGHTON, work / "c.gpkg")
    started = time.perf_counter()
    peer_figure("bare_spark")
    bare_s = time.perf_counter() - started
    rows = [
        (name, f"{rate:.1f}", f"{ours.photos_per_s / rate:.2f}") for name, rate in rates.items()
    ]
    own = f"Ripemap, at a peak of {ours.peak_gb:.1f} GB", f"{ours.photos_per_s:.1f}", ""
    return (
        f"{table(('', 'Photos a second', 'Ripemap is this many times it'), [own, *rows])}\n\n"
        f"A default `run` of 18 photos stores its first after {flight.first_s:.1f} s and ends "
        f"after {flight.seconds:.1f} s:\n{flight.seconds / bare_s:.2f} times a bare Spark session "
        "with one pandas UDF."
    )
