"""Measure how matching, alignment and a live batch grow with the orchard, on made-up evidence."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import text

from benchmarks.harness import table
from ripemap_atlas.alignment.point_sets import match_shifted
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.orchards import load_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import LIVE_WINDOW_PHOTOS, Deriver
from ripemap_atlas.derive.steps import align_flight
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.store import flights
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from tests.support.made_up import grid_map, made_up_flight

LIVE_BATCH = 16


def flight_costs(rows: int, trees: int) -> tuple[int, float, float, float]:
    """Time the alignment of a made-up flight over an orchard of this size.

    Returns the number of photos, the seconds for a last live batch and for the whole flight, and
    the share of photos that end within 0.5 m of their true place.
    """
    received_photos = list(made_up_flight(rows, trees, fruit_per_tree=3, features_per_m2=1))
    with TemporaryDirectory() as scratch, GeoPackage(Path(scratch, "a.gpkg"), write=True) as atlas:
        save_map(atlas, DEFAULT_ORCHARD, grid_map(rows, trees))
        orchard, deriver = load_map(atlas, DEFAULT_ORCHARD), Deriver(atlas, align=False)
        record(atlas, "", received_photos[:-LIVE_BATCH])
        deriver.finish()
        ((key, _),) = flights.unsettled(atlas, DEFAULT_ORCHARD)
        started = time.perf_counter()
        record(atlas, "", received_photos[-LIVE_BATCH:])
        align_flight(atlas, key, orchard, LIVE_WINDOW_PHOTOS)
        deriver.finish()
        live, started = time.perf_counter() - started, time.perf_counter()
        align_flight(atlas, key, orchard)
        whole = time.perf_counter() - started
        shifts = atlas.rows(
            text("SELECT correction->>'$.shift_m[0]', correction->>'$.shift_m[1]' FROM alignments")
        )
    right = np.linalg.norm(np.add(list(map(tuple, shifts)), (1.2, 1.6)), axis=1) < 0.5
    return len(received_photos), live, whole, float(right.mean())


def measure(_work: Path) -> str:
    orchard = Orchard(grid_map(200, 500))
    points = np.repeat(orchard.xy, 20, 0) + np.random.default_rng(0).normal(
        (2.2, -1.3), 0.2, (20 * len(orchard), 2)
    )
    started = time.process_time()
    right = match_shifted(orchard, points)[0].tree == np.repeat(np.arange(len(orchard)), 20)
    rate = len(points) / (time.process_time() - started)
    small, large = flight_costs(40, 100), flight_costs(100, 400)
    rows = [
        (name, f"{small[n]:.2f} s", f"{large[n]:.2f} s", f"{large[n] / small[n]:.2f}")
        for n, name in (
            (1, f"A live batch of {LIVE_BATCH}, aligned"),
            (2, "Aligning the whole flight"),
        )
    ]
    return (
        f"{table(('', f'{small[0]:,} photos', f'{large[0]:,} photos', 'Ratio'), rows)}\n\n"
        f"{large[3]:.0%} of those photos are laid right. Against 100,000 trees, `match` takes "
        f"{round(rate, -4):,.0f} points a second on one core, {right.mean():.1%} of them right."
    )
