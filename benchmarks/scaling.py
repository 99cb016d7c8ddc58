"""How matching, alignment and a live batch grow with the orchard.

The evidence is made up, not drawn.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sqlalchemy import text

from benchmarks.harness import table
from ripemap_atlas.alignment.point_sets import match_shifted
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.orchards import load_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import LIVE_WINDOW_PHOTOS, Deriver
from ripemap_atlas.derive.steps import align_flight
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import MAP_COLUMNS
from ripemap_atlas.store import flights
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import DEFAULT_ORCHARD, Envelope
from ripemap_schemas.examined import FEATURE_LAYOUT, ExaminedPhoto, Prediction, ReceivedPhoto
from ripemap_schemas.photo import Lens, PhotoTags, Pose

FRAME = LocalFrame(11.28, 46.41)
ROW_M, LIVE_BATCH = 3.5, 16


def grid_map(rows: int, trees: int) -> pd.DataFrame:
    row, place = np.indices((rows, trees)).reshape(2, -1)
    lon, lat = FRAME.to_degrees(np.column_stack([row * ROW_M, place * 1.0])).T
    trees_table = pd.DataFrame(
        {"row": (row + 1).astype(str), "position": place + 1, "lon": lon, "lat": lat}
    )
    trees_table["tree_id"], trees_table["block"] = (
        trees_table.row + "-" + trees_table.position.astype(str),
        (row // 25 + 1).astype(str),
    )
    return trees_table.assign(variety="Gala").reindex(columns=MAP_COLUMNS)


def made_up_flight(
    rows: int,
    trees: int,
    fruit_per_tree: int,
    features_per_m2: float,
    step_m: float = 4.0,
    rtk: bool = False,
) -> Iterator[ReceivedPhoto]:
    """Straight down over each pair of rows. Without `rtk`, the tags are 2 m off."""
    random = np.random.default_rng(0)
    trunks = np.indices((rows, trees)).reshape(2, -1).T * (ROW_M, 1)
    fruit = np.repeat(np.pad(trunks, ((0, 0), (0, 1))), fruit_per_tree, 0) + random.normal(
        (0, 0, 1.7), (0.2, 0.2, 0.4), (len(trunks) * fruit_per_tree, 3)
    )
    ripeness = np.clip(
        0.6
        + 0.3 * np.sin(fruit[:, 0] / 23) * np.cos(fruit[:, 1] / 17)
        + random.normal(0, 0.1, len(fruit)),
        0,
        1,
    )
    extent = np.array([rows * ROW_M + 20, trees + 20, 0])
    marks = random.random((int(extent[:2].prod() * features_per_m2), 3)) * extent - (10, 10, 0)
    descriptors = random.integers(0, 256, (len(marks), 32), np.uint8)
    indexes = cKDTree(fruit[:, :2]), cKDTree(marks[:, :2])
    stops = np.arange(0, trees, step_m)
    places = [
        ((2 * line + 0.5) * ROW_M, y) for line in range(rows // 2) for y in stops[:: (-1) ** line]
    ]
    for number, place in enumerate(places):
        camera = camera_of(_tags(place, number), FRAME)
        near = [np.array(index.query_ball_point(place, 10), int) for index in indexes]
        seen_fruit, seen_marks = (
            own[camera.shows(points[own])] for own, points in zip(near, (fruit, marks), strict=True)
        )
        radii = 105 / (12 - fruit[seen_fruit, 2])
        found = np.column_stack(
            [
                camera.project(fruit[seen_fruit]),
                radii,
                np.full(len(radii), 0.8),
                ripeness[seen_fruit],
            ]
        )
        features = np.zeros(len(seen_marks), FEATURE_LAYOUT)
        features["xy"] = camera.project(marks[seen_marks]) + random.normal(
            0, 1, (len(seen_marks), 2)
        )
        features["descriptor"] = descriptors[seen_marks]
        examined = ExaminedPhoto(
            photo_id=f"{number:064x}",
            size_bytes=4_000_000,
            envelope=Envelope(name=f"{number}.jpg"),
            tags=_tags(place, number, source="rtk", sigma_m=0.02)
            if rtk
            else _tags(np.add(place, (1.2, 1.6)) + random.normal(0, 0.1, 2), number),
            predictions=[
                Prediction(
                    model="fruit", version="1", fruit_mm=70, fruit=found.astype("<f4").tobytes()
                )
            ],
            features=features.tobytes(),
        )
        yield ReceivedPhoto(
            topic="", partition=0, offset=number, drone="made up", examined=examined
        )


def _tags(place: tuple[float, float], number: int, **pose: Any) -> PhotoTags:
    lon, lat = FRAME.to_degrees(np.array([place]))[0]
    return PhotoTags(
        width=4000,
        height=3000,
        taken_at=(pd.Timestamp("2026-09-14T08:00") + pd.Timedelta(seconds=2 * number)).isoformat(),
        pose=Pose(lon=lon, lat=lat, height_m=12, yaw=90, pitch=-90, **pose),
        lens=Lens(focal_x=3000, focal_y=3000),
    )


def flight_costs(rows: int, trees: int) -> tuple[int, float, float, float]:
    """The photos, seconds for a last live batch and to align all, and the share laid right."""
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
