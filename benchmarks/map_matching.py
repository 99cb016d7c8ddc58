"""Fruit on the right tree, on simulated flights, beside flat ground, raw tags and the nearest tree.

It calls the stream's own UDF function and sink, without Kafka and Spark. Each flight is drawn and
examined once, with ordinary tags; the RTK figures use the same detections under RTK tags.
"""

import argparse
import io
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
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
from ripemap_common.cores import core_count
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

SURE = 0.9


class Flown(NamedTuple):
    scenario: Scenario
    orchard: Orchard
    sightings: list[FruitInView]
    ordinary: list[ExaminedPhoto]
    rtk: list[ExaminedPhoto]


def examine_flight(seed: int, mid_block: bool = False, **changes: Any) -> Flown:
    layout: dict[str, Any] = {"rows": 4, "trees_per_row": 22}
    if mid_block:
        layout = {"rows": 16, "trees_per_row": 64, "gap_share": 0}
    scenario = Scenario(seed=seed, errors=ORDINARY_ERRORS, **layout | changes)
    exact = scenario.model_copy(update={"errors": Errors()})
    scene, shots = Scene(scenario), true_cameras(scenario)
    if mid_block:
        middle = scene.orchard.trees.foot[:, :2].mean(axis=0)
        aims = [shot.place[:2] + 12 * shot.axes[2, :2] - middle for shot in shots]
        shots = [
            shot for shot, (x, y) in zip(shots, aims, strict=True) if -1 < x < 6 and abs(y) < 12
        ]
    examiner, bearing = Examiner([FRUIT_MODEL], ExaminerOptions()), scene.orchard.bearing_deg
    flown = Flown(scenario, scene.orchard, [], [], [])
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


def judge(flown: Flown, examined: Sequence[ExaminedPhoto]) -> pd.DataFrame:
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
            "sure": own.confidence > SURE,
            "named": own.tree_id.notna(),
            "plain_tree": plain == true,
            "plain_row": row_names[plain] == row_names[true],
        }
        judged.append(pd.DataFrame(verdicts)[distances < seen.radius_px[nearest]])
    return pd.concat(judged)


def summary(fruit: pd.DataFrame) -> str:
    return (
        f"{len(fruit):,} fruit; right tree {fruit.tree.mean():.1%} (plain "
        f"{fruit.plain_tree.mean():.1%}), "
        f"right row {fruit.row.mean():.1%} (plain {fruit.plain_row.mean():.1%}), "
        f"sure but wrong {(fruit.sure & ~fruit.tree).mean():.1%}, "
        f"sure of the right ones {fruit.sure[fruit.tree].mean():.1%}, fell back "
        f"{1 - fruit.named.mean():.1%}"
    )


def _one_seed(seed: int, view: str) -> list[pd.DataFrame]:
    whole, middle = examine_flight(seed, view=view), examine_flight(seed, mid_block=True, view=view)
    return [judge(whole, whole.rtk), judge(whole, whole.ordinary), judge(middle, middle.ordinary)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--view", choices=("oblique", "down"), default="oblique")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.flights)
    with ProcessPoolExecutor(core_count()) as pool:
        results = list(pool.map(_one_seed, seeds, [options.view] * len(seeds)))
    for name, flights in zip(
        ("RTK", "Ordinary", "Mid-block"), zip(*results, strict=True), strict=True
    ):
        worst = min(flight.tree.mean() for flight in flights)
        print(f"{name} (simulated): {summary(pd.concat(flights))}; worst flight {worst:.1%}")


if __name__ == "__main__":
    main()
