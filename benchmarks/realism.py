"""Measure how hard the simulated worlds are: views, hidden fruit and the detector's misses."""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from benchmarks.worlds import WORLDS
from ripemap_schemas.examined import unpack_fruit
from ripemap_simulator.dji import tagged_jpeg
from ripemap_simulator.flight_path import CANOPY_MIDDLE_M, true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.tag_errors import tagged_poses
from ripemap_simulator.truth import VISIBLE_SHARE
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.model_file import FRUIT_MODEL

# The detector searches one photo in this many.
SEARCH_EVERY = 5


def measure(scenario: Scenario, examiner: Examiner) -> dict[str, float]:
    """Fly a scenario, and give its figures. Fallen fruit is left out of all of them."""
    scene, cameras = Scene(scenario), true_cameras(scenario)
    trees, fruit = scene.orchard.trees, scene.orchard.fruit
    middles = trees.foot + np.array([0, 0, CANOPY_MIDDLE_M])
    visible, views, seconds, searched = np.zeros(len(fruit.id), bool), 0, [], []
    for n, (camera, tags) in enumerate(zip(cameras, tagged_poses(scenario, cameras), strict=True)):
        start = time.process_time()
        pixels, seen = scene.photograph(camera)
        jpeg = tagged_jpeg(pixels, scenario, scene.orchard.bearing_deg, camera, tags)
        seconds.append(time.process_time() - start)
        places, _, depths = camera.project(middles)
        views += (((places > 0) & (places < camera.size)).all(axis=1) & np.isfinite(depths)).sum()
        plain = (seen.shown >= VISIBLE_SHARE) & ~fruit.fallen[seen.fruit]
        visible[seen.fruit[plain]] = True
        if n % SEARCH_EVERY == 0:
            detections = unpack_fruit(examiner.examine(jpeg, None).predictions[0].fruit)
            found = cKDTree(detections[:, :2]).query(seen.pixels)[0] < seen.radius_px
            searched.append(pd.Series(found[plain], fruit.ripe[seen.fruit[plain]]))
    recall = pd.concat(searched).groupby(level=0).mean()
    _, nearest = cKDTree(trees.foot[:, :2]).query(fruit.centre[:, :2])
    return {
        "views of a tree": views / len(middles),
        "nearest own trunk": (nearest == fruit.tree)[~fruit.fallen].mean(),
        "visible": visible[~fruit.fallen].mean(),
        "ripe found": recall[True],
        "unripe found": recall[False],
        "CPU s a photo": float(np.median(seconds)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument(
        "--worlds",
        nargs="+",
        choices=WORLDS,
        default=["wall_rtk", "v_trellis", "round", "red_soil_hills", "down"],
    )
    options = parser.parse_args()
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions(align=False, previews=False))
    figures = {name: measure(WORLDS[name](options.seed), examiner) for name in options.worlds}
    print(f"Seed {options.seed} (simulated):\n{pd.DataFrame(figures).T.round(2).to_string()}")


if __name__ == "__main__":
    main()
