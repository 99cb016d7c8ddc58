"""Labels through Kafka and into the atlas: rate, memory and start-up, each beside its baseline."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import BRIGHTON, MACHINE, distinct_copies, peer_figure, time_run
from ripemap.models import INCEPTION, model_files
from ripemap_schemas.cores import core_count
from ripemap_streaming.examining import Examiner, Settings

LABELS_ALONE = ("--model", INCEPTION, "--no-align")


@cache
def _examiner() -> Examiner:
    return Examiner(model_files([INCEPTION], None), Settings(align=False))


def _examine(path: Path) -> None:
    _examiner().examine(path.read_bytes(), None)


def bare_pool_rate(folder: Path) -> float:
    paths = sorted(folder.iterdir())
    with ProcessPoolExecutor(core_count()) as pool:
        list(pool.map(_examine, paths[:8]))
        started = time.perf_counter()
        list(pool.map(_examine, paths))
        return len(paths) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=300)
    parser.add_argument("--tenfold", action="store_true", help="also weigh ten times the backlog")
    options = parser.parse_args()
    model_files([INCEPTION], None)
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        originals = sorted(BRIGHTON.glob("*.JPG"))
        photos = distinct_copies(originals, options.photos, work / "photos")
        print(f"{MACHINE}; {options.photos} photos of 9 megapixels")
        ours = time_run(photos, work / "a.gpkg", *LABELS_ALONE)
        print(f"Ripemap: {ours.photos_per_s:.1f} photos/s, peak {ours.peak_gb:.2f} GB")
        for name, rate in (
            ("Stock recipe", peer_figure("stock_recipe", photos)),
            ("Bare pool", bare_pool_rate(photos)),
        ):
            print(
                f"{name}: {rate:.1f} photos/s; Ripemap is {ours.photos_per_s / rate:.2f} times that"
            )
        flight = time_run(BRIGHTON, work / "b.gpkg").seconds
        started = time.perf_counter()
        peer_figure("bare_spark")
        bare = time.perf_counter() - started
        print(f"18 photos: {flight:.1f} s, {flight / bare:.2f} times bare Spark's {bare:.1f} s")
        if options.tenfold:
            backlog = distinct_copies(originals, 10 * options.photos, work / "backlog")
            tenfold = time_run(backlog, work / "c.gpkg", *LABELS_ALONE)
            print(f"Tenfold: {tenfold.photos_per_s:.1f} photos/s, peak {tenfold.peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
