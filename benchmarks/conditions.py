"""Score single simulated photos under a wrong launch height, and over each kind of ground."""

from typing import NamedTuple, get_args

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.worlds import WORLDS
from ripemap_schemas.examined import Prediction, unpack_fruit
from ripemap_simulator.dji import tagged_jpeg
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import GroundCover, Scenario
from ripemap_simulator.tag_errors import tagged_poses
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.model_file import FRUIT_MODEL

FORMS = ("wall_rtk", "round", "v_trellis", "down")
FIRST_SEED = 900
LAUNCHES_M = (0, 3, 7, 16, -8, -25)


class Photo(NamedTuple):
    """A prediction for each of `LAUNCHES_M`, and the hanging fruit of which half shows."""

    predictions: list[Prediction]
    centres: np.ndarray
    radii: np.ndarray
    ripe: np.ndarray

    def ripeness(self, launch: int) -> np.ndarray:
        """Give the ripeness measured for each true fruit, or NaN where it was missed."""
        fruit = unpack_fruit(self.predictions[launch].fruit)
        gaps, nearest = cKDTree(fruit[:, :2]).query(self.centres)
        return np.where(gaps < self.radii, np.append(fruit[:, 4], np.nan)[nearest], np.nan)


def photograph(examiner: Examiner, scenario: Scenario) -> Photo:
    scene, cameras = Scene(scenario), true_cameras(scenario)
    pixels, seen = scene.photograph(cameras[1])
    predictions = []
    for launch_m in LAUNCHES_M:
        pose = tagged_poses(scenario.model_copy(update={"launch_m": launch_m}), cameras)[1]
        jpeg = tagged_jpeg(pixels, scenario, scene.orchard.bearing_deg, cameras[1], pose)
        predictions.append(examiner.examine(jpeg, None).predictions[0])
    crop = scene.orchard.fruit
    shows = (seen.shown >= 0.5) & ~crop.fallen[seen.fruit]
    return Photo(
        predictions, seen.pixels[shows], seen.radius_px[shows], crop.ripe[seen.fruit][shows]
    )


def main() -> None:
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions(align=False, previews=False))
    scenarios = [WORLDS[name](seed) for seed, name in enumerate(FORMS, FIRST_SEED)]
    over_green = None
    for ground in get_args(GroundCover):
        photos = [photograph(examiner, s.model_copy(update={"ground": ground})) for s in scenarios]
        ripe = np.concatenate([photo.ripe for photo in photos])
        for launch, launch_m in enumerate(LAUNCHES_M):
            found = np.isfinite(np.concatenate([photo.ripeness(launch) for photo in photos]))
            confirmed = sum(bool(photo.predictions[launch].found_px) for photo in photos)
            print(
                f"{ground}, launched {launch_m:+} m: {found[ripe].mean():.0%} of ripe and "
                f"{found[~ripe].mean():.0%} of unripe fruit; {confirmed} of {len(photos)} confirmed"
            )
        ripeness = [photo.ripeness(0) for photo in photos]
        over_green = over_green or ripeness
        shifts = [np.nanmean(a - b) for a, b in zip(ripeness, over_green, strict=True)]
        print(f"{ground}: each photo's ripeness, less that over green grass: {np.round(shifts, 3)}")


if __name__ == "__main__":
    main()
