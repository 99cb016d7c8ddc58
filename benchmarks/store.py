"""Time loading a map and inserting detections through the store, beside the bare driver.

The bare driver is sqlite3's `executemany`, given the very rows that the store wrote, ready encoded.
It writes them in one transaction to the same table of a new atlas, with the same indexes, triggers
and pragmas. So the ratio is the cost of all that Ripemap does beyond that one statement.
"""

import sqlite3
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import table
from ripemap_atlas.counting.georeferencing import Georeferencer
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.recording import record
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import GeoreferencedPhoto
from ripemap_atlas.store import answers, photos, tables
from ripemap_atlas.store.geopackage import PRAGMAS, GeoPackage
from ripemap_atlas.store.geopackage_format import register_functions
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from tests.support.made_up import grid_map, made_up_flight

MAPPED, FLOWN = (200, 500), (20, 100)
"""The rows, and the trees in each, of the map that is loaded and of the orchard that is flown."""
FRUIT_PER_TREE, REPEATS = 36, 5


def georeferenced_flight(path: Path, rows: int, trees: int) -> list[GeoreferencedPhoto]:
    """Georeference a made-up flight in an atlas of its own, and give the results unsaved."""
    with GeoPackage(path, write=True) as atlas:
        record(atlas, "", made_up_flight(rows, trees, FRUIT_PER_TREE, 0, rtk=True))
        varieties = load_varieties(atlas, DEFAULT_ORCHARD)
        georeferencer = Georeferencer(Orchard(grid_map(rows, trees)), varieties)
        fids = atlas.column(tables.photos.select().with_only_columns(tables.photos.c.fid))
        return [georeferencer.georeference(photos.load_photo(atlas, fid)) for fid in fids]


def insert_detections(atlas: GeoPackage, flight: list[GeoreferencedPhoto]) -> None:
    """Insert each photo's detections, and none of its other answers, in one transaction."""
    with atlas.writing():
        for photo in flight:
            answers._add_detections(atlas, photo)


def time_both(
    work: Path, name: str, write: Callable[[GeoPackage], object]
) -> tuple[int, float, float]:
    """Fill the table of this name both ways. Returns its rows, and the seconds of each way."""
    with TemporaryDirectory(dir=work) as scratch:
        ours, bare = Path(scratch, "store.gpkg"), Path(scratch, "bare.gpkg")
        with GeoPackage(ours, write=True) as atlas:
            started = time.perf_counter()
            write(atlas)
            store_s = time.perf_counter() - started
        with closing(sqlite3.connect(ours)) as written:
            rows = written.execute(f"SELECT * FROM {name}").fetchall()
        GeoPackage(bare, write=True).close()
        with closing(sqlite3.connect(bare)) as driver:
            register_functions(driver)
            for pragma in PRAGMAS:
                driver.execute(f"PRAGMA {pragma}")
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})"
            started = time.perf_counter()
            with driver:
                driver.executemany(insert, rows)
            return len(rows), store_s, time.perf_counter() - started


def measure(work: Path) -> str:
    trees, flight = grid_map(*MAPPED), georeferenced_flight(work / "flight.gpkg", *FLOWN)
    jobs = (
        ("Loading a map of", "trees", lambda atlas: save_map(atlas, DEFAULT_ORCHARD, trees)),
        ("Inserting", "detections", partial(insert_detections, flight=flight)),
    )
    lines = []
    for title, name, write in jobs:
        counts, *seconds = zip(*(time_both(work, name, write) for _ in range(REPEATS)), strict=True)
        store_s, bare_s = map(statistics.median, seconds)
        figures = f"{store_s:.2f} s", f"{bare_s:.2f} s", f"{store_s / bare_s:.2f}"
        lines.append((f"{title} {counts[0]:,} {name}", *figures))
    header = f"Median of {REPEATS}", "Through the store", "Bare `executemany`", "Ratio"
    return table(header, lines)
