"""The fruit detector and the measure of ripeness, on drawn and on real fruit."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from ripemap_common.errors import RipemapError
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import Scenario
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector
from ripemap_vision.model_file import FRUIT_MODEL, read_model
from ripemap_vision.ripeness import ripeness_of
from ripemap_vision.training.data_sets.yolo import read_boxes
from ripemap_vision.training.evaluation.box_scoring import count_hits
from tests.support.commands import json_lines
from tests.support.data_sets import PLUMS, plum_boxes, write_plums
from tests.support.detector_scores import score_detector, validation_pictures

NATIVE_PX = 22


@pytest.fixture(scope="module")
def detector():
    return Detector(read_model(FRUIT_MODEL))


@pytest.fixture(scope="module")
def canopy():
    """Part of a simulated photo, and the boxes of the fruit that shows well in it."""
    scenario = Scenario(seed=5, rows=2, trees_per_row=12)
    pixels, seen = Scene(scenario).photograph(true_cameras(scenario)[1])
    corner = np.array([1300, 500])
    boxes = np.column_stack([seen.pixels - corner, 2 * seen.radius_px, 2 * seen.radius_px])
    inside = ((boxes[:, :2] > 0) & (boxes[:, :2] < 1200)).all(axis=1)
    return pixels[500:1700, 1300:2500].copy(), boxes[inside & (seen.shown > 0.7)]


def test_it_finds_drawn_apples(detector, canopy):
    pixels, boxes = canopy
    assert (
        count_hits(detector.find(DecodedImage.of_pixels(pixels), NATIVE_PX), boxes)
        > 0.85 * len(boxes)
        > 50
    )


def test_faint_detections_are_few_weak_and_apart_from_the_fruit(detector, canopy, monkeypatch):
    picture = DecodedImage.of_pixels(canopy[0])
    fruit, faint = detector.search(picture, NATIVE_PX)
    threshold = detector.card.threshold
    assert threshold / 3.001 < faint[:, 3].min() < faint[:, 3].max() < threshold
    assert fruit[:, 3].min() >= threshold
    assert pdist(np.vstack([fruit, faint])[:, :2]).min() > 2
    monkeypatch.setattr("ripemap_vision.detector.MOST_FAINT", 0)
    monkeypatch.setattr("ripemap_vision.detector.FAINT_SHARE", 0.01)
    same, capped = detector.search(picture, NATIVE_PX)
    assert same.tolist() == fruit.tolist()
    assert len(capped) == len(fruit)


def test_strips_neither_drop_nor_double_fruit(detector, canopy):
    picture = DecodedImage.of_pixels(canopy[0])
    whole = detector.find(picture, NATIVE_PX)
    pieced = Detector(read_model(FRUIT_MODEL), strip_pixels=200_000).find(picture, NATIVE_PX)
    assert len(whole) > 50
    assert np.array(sorted(pieced.tolist())) == pytest.approx(np.array(sorted(whole.tolist())))


@pytest.mark.parametrize(
    ("sets", "least"), [(("apple_ripening", "apple_developing"), 0.84), (("pear",), 0.78)]
)
def test_f1_on_trees_that_it_never_saw(data, detector, sets, least):
    pictures = [p for name in sets for p in validation_pictures(data / "fruit" / name)]
    assert score_detector(detector, pictures)["f1"] >= least


def apple_among_leaves(skin, covered=0.0, gains=1.0):
    pixels = np.random.default_rng(0).normal((100, 120, 60), 6, (80, 80, 3))
    y, x = np.indices((80, 80)) - 40
    pixels[(x**2 + y**2 < 144) & (x > 14 * covered - 7 - 9 * (not covered))] = skin
    return ripeness_of(
        np.clip(pixels * gains, 0, 255).astype(np.uint8), np.array([[40, 40, 13.0]])
    )[0]


def test_ripeness_rises_from_green_through_yellow_to_red():
    green, yellow, red = map(apple_among_leaves, [(140, 175, 70), (200, 180, 70), (170, 40, 45)])
    assert 0 <= green < 0.2 < 0.35 < yellow < 0.55 < 0.85 < red <= 1


@pytest.mark.parametrize(
    "change",
    [{"gains": 0.45}, {"gains": (1.15, 1, 0.85)}, {"gains": (0.85, 1, 1.2)}, {"covered": 0.5}],
)
def test_ripeness_is_steady_under_light_and_leaves(change):
    assert apple_among_leaves((180, 130, 70), **change) == pytest.approx(
        apple_among_leaves((180, 130, 70)), abs=0.03
    )


@pytest.mark.parametrize("ground", [(186, 164, 108), (146, 138, 84), (164, 92, 60), (70, 130, 40)])
@pytest.mark.parametrize("gains", [1.0, (0.6, 0.6, 0.6), (0.9, 1, 1.15)])
def test_ripeness_does_not_depend_on_the_ground(ground, gains):
    random = np.random.default_rng(0)
    y, x = np.indices((400, 400)) - 200
    pixels = random.normal(ground, 4, (400, 400, 3))
    # A thin canopy, through which a third of the ground shows.
    leaves = (x**2 + y**2 < 70**2) & (random.random((400, 400)) < 2 / 3)
    pixels[leaves] = random.normal((100, 120, 60), 4, (leaves.sum(), 3))
    pixels[x**2 + y**2 < 144] = 180, 130, 70
    (ripeness,) = ripeness_of((pixels * gains).astype(np.uint8), np.array([[200, 200, 13.0]]))
    assert ripeness == pytest.approx(apple_among_leaves((180, 130, 70)), abs=0.04)


@pytest.mark.parametrize(
    ("line", "cause"), [("0 120 80 30 30", "outside its picture"), ("0 .5 .5", "expected")]
)
def test_bad_boxes_name_their_line(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"0 .5 .5 .1 .1\n\n{line}\n")
    with pytest.raises(RipemapError, match=rf"a\.txt, line 3: .*{cause}"):
        read_boxes(tmp_path / "a.txt")


def plums_among(fruit, boxes):
    return count_hits(np.array([(each["x"], each["y"]) for each in fruit]).reshape(-1, 2), boxes)


@pytest.mark.fleet
def test_two_workers_teach_the_shipped_detector_a_new_fruit(tmp_path):
    plums = plum_boxes(write_plums(tmp_path / "set", 12), 1)
    (tmp_path / "set/0.jpg").write_bytes(b"no")
    (report,) = json_lines(
        "train", "detector", "set", "--out", "plums", "--steps", 90, "--workers", 2, cwd=tmp_path
    )
    assert report["skipped"] == [{"name": "set/0.jpg", "reason": "not a picture"}]
    assert len(report["epochs"]) == 3
    assert report["scores"]["set"]["f1"] > 0.8
    own, shipped = (
        json_lines("detect", "set/1.jpg", "--model", model, "--fruit-px", 22, cwd=tmp_path)[0]
        for model in ("plums", "fruit")
    )
    assert abs(len(own["fruit"]) - PLUMS) <= 2
    # By place, since the shipped detector takes the background's round blobs for fruit.
    assert plums_among(own["fruit"], plums) >= PLUMS - 2
    assert plums_among(shipped["fruit"], plums) < PLUMS / 2
