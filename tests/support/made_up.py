"""Make large maps, and examined photos of them, by geometry alone: no pixel is drawn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.records import MAP_COLUMNS
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.examined import FEATURE_LAYOUT, ExaminedPhoto, Prediction, ReceivedPhoto
from ripemap_schemas.photo import Lens, PhotoTags, Pose

FRAME = LocalFrame(11.28, 46.41)
ROW_M = 3.5


def grid_map(rows: int, trees: int) -> pd.DataFrame:
    """Make a map of Gala whose rows run north, with a tree every metre and 25 rows in a block."""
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
    """Yield examined photos that look straight down, every `step_m` along each pair of rows.

    Without `rtk`, the tags are 2 m off.
    """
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
