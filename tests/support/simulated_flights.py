"""Examine a simulated flight without Kafka or Spark, and score an atlas against its truth."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sqlalchemy import text

from ripemap_atlas.counting.georeferencing import fruit_of
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.orchards import load_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.orchard.maps.reading import read_orchard_map
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import DEFAULT_ORCHARD, Envelope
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
"""A detection with more confidence than this counts as given for sure."""


class ExaminedFlight(NamedTuple):
    """A simulated flight and its truth. Each list has an item for each photo."""

    scenario: Scenario
    orchard: Orchard
    fruit_in_view: list[FruitInView]
    ordinary: list[ExaminedPhoto]
    """The photos under the tags of a drone with ordinary GPS."""
    rtk: list[ExaminedPhoto]
    """The same detections under RTK tags."""


def examine_flight(seed: int, mid_block: bool = False, **changes: Any) -> ExaminedFlight:
    """Render a flight's photos, and run the shipped detector on them.

    With `mid_block`, only photos of a large block's middle are kept, so that none shows a row's
    end, and the map is the even grid that the trees were planted to.
    `changes` are fields of the `Scenario`.
    """
    layout: dict[str, Any] = {"rows": 4, "trees_per_row": 22}
    if mid_block:
        layout = {"rows": 16, "trees_per_row": 64, "gap_share": 0}
    scenario = Scenario(seed=seed, errors=ORDINARY_ERRORS, **layout | changes)
    exact = scenario.model_copy(update={"errors": Errors()})
    scene, cameras = Scene(scenario), true_cameras(scenario)
    if mid_block:
        middle = scene.orchard.trees.foot[:, :2].mean(axis=0)
        aims = [camera.position[:2] + 12 * camera.axes[2, :2] - middle for camera in cameras]
        cameras = [c for c, (x, y) in zip(cameras, aims, strict=True) if -1 < x < 6 and abs(y) < 12]
        # The time of the photos that are left out would pass for a battery swap.
        cameras = [replace(camera, time_s=2.0 * n) for n, camera in enumerate(cameras)]
    examiner, bearing = Examiner([FRUIT_MODEL], ExaminerOptions()), scene.orchard.bearing_deg
    mapped = _on_even_grid(scenario, scene.orchard) if mid_block else scene.orchard
    flight = ExaminedFlight(scenario, mapped, [], [], [])
    for camera, ordinary, rtk in zip(
        cameras, tagged_poses(scenario, cameras), tagged_poses(exact, cameras), strict=True
    ):
        pixels, in_view = scene.photograph(camera)
        examined = examiner.examine(tagged_jpeg(pixels, scenario, bearing, camera, ordinary), None)
        rtk_tags = read_tags(io.BytesIO(tagged_jpeg(pixels, exact, bearing, camera, rtk)))
        flight.fruit_in_view.append(in_view)
        flight.ordinary.append(examined)
        flight.rtk.append(examined.model_copy(update={"tags": rtk_tags}))
    return flight


def _on_even_grid(scenario: Scenario, orchard: Orchard) -> Orchard:
    trees = orchard.trees
    xy = np.column_stack(
        [trees.row * scenario.row_spacing_m, trees.position * scenario.tree_spacing_m]
    )
    return replace(orchard, trees=replace(trees, foot=orchard.terrain.on_ground(xy)))


def as_received(photos: Sequence[ExaminedPhoto]) -> list[ReceivedPhoto]:
    """Give photos as the stream would receive them, under the names 0.jpg, 1.jpg and so on."""
    named = (
        photo.model_copy(update={"envelope": Envelope(name=f"{n}.jpg")})
        for n, photo in enumerate(photos)
    )
    return [
        ReceivedPhoto(topic="t", partition=0, offset=n, drone=None, examined=photo)
        for n, photo in enumerate(named)
    ]


def new_atlas(path: Path, flight: ExaminedFlight, with_map: bool = True) -> Store:
    """Create an atlas with no photos, and write the flight's true map beside it as GeoJSON."""
    write_map(map_file := path.with_suffix(".geojson"), flight.scenario, flight.orchard)
    atlas = GeoPackage(path, write=True)
    if with_map:
        save_map(atlas, DEFAULT_ORCHARD, read_orchard_map(map_file))
    return atlas


def score_flight(flight: ExaminedFlight, photos: Sequence[ExaminedPhoto]) -> pd.DataFrame:
    """Derive the final answers from a flight's photos, and give their `score_detections`."""
    with TemporaryDirectory() as scratch, new_atlas(Path(scratch, "a.gpkg"), flight) as atlas:
        record(atlas, "source", as_received(photos))
        Deriver(atlas).finish()
        return score_detections(atlas, flight, photos)


def score_detections(
    atlas: Store, flight: ExaminedFlight, photos: Sequence[ExaminedPhoto]
) -> pd.DataFrame:
    """Compare an atlas's detections with the truth, in a line for each one of a hanging fruit.

    `tree` and `row` say whether those are right, `named` whether a tree is given at all, and
    `confident` whether it is given for sure. `plain_tree` and `plain_row` score a baseline: the
    tree nearest to where the tags alone put the fruit on flat ground.
    """
    orchard = load_map(atlas, DEFAULT_ORCHARD)
    query = text('SELECT photo_id, tree_id, "row", confidence FROM detections ORDER BY fid')
    detections = pd.DataFrame(atlas.rows(query))
    ids, row_names = orchard.trees.tree_id.to_numpy(), orchard.trees.row.to_numpy()
    scored = []
    for photo, in_view in zip(photos, flight.fruit_in_view, strict=True):
        pixels = fruit_of(photo.predictions[0])[:, :2]
        if not len(pixels) or not len(in_view.fruit):
            continue
        distances, nearest = cKDTree(in_view.pixels).query(pixels)
        true = flight.orchard.fruit.tree[in_view.fruit[nearest]]
        on_ground = camera_of(photo.tags, orchard.frame).on_ground(pixels)[:, :2]
        _, plain = orchard.index.query(on_ground)
        own = detections[detections.photo_id == photo.photo_id]
        scores = {
            "tree": own.tree_id == ids[true],
            "row": own.row == row_names[true],
            "confident": own.confidence > CONFIDENT,
            "named": own.tree_id.notna(),
            "plain_tree": plain == true,
            "plain_row": row_names[plain] == row_names[true],
        }
        hanging = ~flight.orchard.fruit.fallen[in_view.fruit[nearest]]
        scored.append(pd.DataFrame(scores)[hanging & (distances < in_view.radius_px[nearest])])
    return pd.concat(scored)
