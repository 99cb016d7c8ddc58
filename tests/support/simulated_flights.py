"""Examine a simulated flight without Kafka or Spark, and score an atlas against its truth."""

import io
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from scipy.spatial import cKDTree
from sqlalchemy import text

from ripemap_app.atlas_setup import prepare_atlas
from ripemap_atlas.counting.georeferencing import fruit_of
from ripemap_atlas.derive.orchards import load_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.store.address import Address
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from ripemap_schemas.examined import ExaminedPhoto, ReceivedPhoto
from ripemap_schemas.tags.reading import read_tags
from ripemap_simulator.dji import tagged_jpeg
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.orchard import Orchard
from ripemap_simulator.render import FruitInView, Scene
from ripemap_simulator.scenario import ORDINARY_ERRORS, Errors, Scenario
from ripemap_simulator.tag_errors import tagged_poses
from ripemap_simulator.truth import write_map
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.model_file import FRUIT_MODEL

CONFIDENT = 0.9


class ExaminedFlight(NamedTuple):
    scenario: Scenario
    orchard: Orchard
    sightings: list[FruitInView]
    ordinary: list[ExaminedPhoto]
    rtk: list[ExaminedPhoto]


def examine_flight(seed: int, mid_block: bool = False, **changes: Any) -> ExaminedFlight:
    layout: dict[str, Any] = {"rows": 4, "trees_per_row": 22}
    if mid_block:
        layout = {"rows": 16, "trees_per_row": 64, "gap_share": 0}
    scenario = Scenario(seed=seed, errors=ORDINARY_ERRORS, **layout | changes)
    exact = scenario.model_copy(update={"errors": Errors()})
    scene, shots = Scene(scenario), true_cameras(scenario)
    if mid_block:
        middle = scene.orchard.trees.foot[:, :2].mean(axis=0)
        aims = [shot.position[:2] + 12 * shot.axes[2, :2] - middle for shot in shots]
        shots = [
            shot for shot, (x, y) in zip(shots, aims, strict=True) if -1 < x < 6 and abs(y) < 12
        ]
    examiner, bearing = Examiner([FRUIT_MODEL], ExaminerOptions()), scene.orchard.bearing_deg
    flown = ExaminedFlight(scenario, scene.orchard, [], [], [])
    for shot, rough, fine in zip(
        shots, tagged_poses(scenario, shots), tagged_poses(exact, shots), strict=True
    ):
        pixels, sightings = scene.photograph(shot)
        examined = examiner.examine(tagged_jpeg(pixels, scenario, bearing, shot, rough), None)
        rtk_tags = read_tags(io.BytesIO(tagged_jpeg(pixels, exact, bearing, shot, fine)))
        flown.sightings.append(sightings)
        flown.ordinary.append(examined)
        flown.rtk.append(examined.model_copy(update={"tags": rtk_tags}))
    return flown


def score_detections(flown: ExaminedFlight, examined: Sequence[ExaminedPhoto]) -> pd.DataFrame:
    """A row for each detection of a real fruit."""
    with TemporaryDirectory() as scratch:
        write_map(Path(scratch, "map.geojson"), flown.scenario, flown.orchard)
        with prepare_atlas(
            Address(Path(scratch, "a.gpkg")), None, Path(scratch, "map.geojson"), None
        ) as atlas:
            received_photos = [
                ReceivedPhoto(topic="", partition=0, offset=n, drone=None, examined=e)
                for n, e in enumerate(examined)
            ]
            record(atlas, "", received_photos)
            Deriver(atlas).finish()
            orchard = load_map(atlas, DEFAULT_ORCHARD)
            rows = atlas.rows(
                text('SELECT photo_id, tree_id, "row", confidence FROM detections ORDER BY fid')
            )
    matched = pd.DataFrame(rows)
    ids, row_names = orchard.trees.tree_id.to_numpy(), orchard.trees.row.to_numpy()
    judged = []
    for photo, seen in zip(examined, flown.sightings, strict=True):
        pixels = fruit_of(photo.predictions[0])[:, :2]
        if not len(pixels) or not len(seen.fruit):
            continue
        distances, nearest = cKDTree(seen.pixels).query(pixels)
        true = flown.orchard.fruit.tree[seen.fruit[nearest]]
        plain = orchard.index.query(camera_of(photo.tags, orchard.frame).on_ground(pixels)[:, :2])[
            1
        ]
        own = matched[matched.photo_id == photo.photo_id]
        verdicts = {
            "tree": own.tree_id == ids[true],
            "row": own.row == row_names[true],
            "sure": own.confidence > CONFIDENT,
            "named": own.tree_id.notna(),
            "plain_tree": plain == true,
            "plain_row": row_names[plain] == row_names[true],
        }
        judged.append(pd.DataFrame(verdicts)[distances < seen.radius_px[nearest]])
    return pd.concat(judged)
