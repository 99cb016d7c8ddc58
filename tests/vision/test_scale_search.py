"""A photo's fruit is found at the scale that the picture shows, whatever its height tag says."""

import io

import numpy as np
import pytest
from PIL import Image

from ripemap_producers.shrinking import needed_scale
from ripemap_schemas.examined import unpack_fruit
from ripemap_schemas.fruit_scale import SMALLEST_FRUIT_PX
from ripemap_schemas.tags.reading import read_tags
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.detector import Detector
from ripemap_vision.model_file import FRUIT_MODEL
from tests.support.photos import DJI, jpeg, noise

# From this height, the lens below shows a fruit about as wide as the real tiles do.
TRUE_HEIGHT_M = 10.5
LENS = {"FocalLengthIn35mmFilm": 90}


def tagged(image, height_m):
    return jpeg(image, xmp=DJI | {"drone-dji:RelativeAltitude": height_m}, exif=LENS)


@pytest.fixture(scope="module")
def predict():
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions(align=False, previews=False))
    return lambda image, height_m: examiner.examine(tagged(image, height_m), None).predictions[0]


@pytest.fixture
def trees(data):
    paths = sorted((data / "fruit/apple_ripening/images/val").iterdir())[::17][:12]
    tiles = [np.array(Image.open(path)) for path in paths]
    return Image.fromarray(np.vstack([np.hstack(tiles[n : n + 4]) for n in (0, 4, 8)]))


@pytest.mark.parametrize("height_m", [-6, 0, 2, 4.5, 18, 30, 45])
def test_a_wrong_height_gives_about_the_same_fruit(predict, trees, height_m):
    right, wrong = predict(trees, TRUE_HEIGHT_M), predict(trees, height_m)
    assert right.found_px == pytest.approx(right.fruit_px, rel=0.2)
    assert wrong.found_px == pytest.approx(right.found_px, rel=0.1)
    assert len(unpack_fruit(wrong.fruit)) == pytest.approx(len(unpack_fruit(right.fruit)), rel=0.15)
    assert (wrong.fruit_px is None) == (height_m <= 0)


def test_a_photo_with_right_tags_is_searched_once(predict, trees, monkeypatch):
    runs, peaks_in = [], Detector.peaks_in
    monkeypatch.setattr(Detector, "peaks_in", lambda *given: runs.append(1) or peaks_in(*given))
    assert predict(trees, TRUE_HEIGHT_M).found_px
    assert len(runs) == 1


@pytest.mark.parametrize(("height_m", "is_searched"), [(-6, False), (10, True), (40, False)])
def test_a_picture_without_fruit_confirms_no_scale(predict, data, height_m, is_searched):
    beach = Image.open(data / "flights/brighton_beach/DJI_0033.JPG").crop((900, 600, 2180, 1560))
    found = predict(beach, height_m)
    assert (found.found_px, found.flaw) == (None, None)
    assert (found.fruit is not None) == is_searched


@pytest.mark.parametrize("size", [(1, 1), (40, 3), (3, 400), (97, 131)])
@pytest.mark.parametrize("height_m", [-6, 2, 6])
def test_a_tiny_picture_confirms_no_scale(predict, size, height_m):
    assert predict(Image.new("RGB", size, (90, 120, 60)), height_m).found_px is None


def test_shrinking_leaves_room_for_a_launch_above_the_trees():
    tags = read_tags(io.BytesIO(tagged(noise(), 3.9)))
    lens = tags.lens.model_copy(update={"focal_x": 3000})
    factor = needed_scale(tags.model_copy(update={"width": 5280, "lens": lens}), 70)
    # The launch was 5 m up, so the fruit is 7.4 m below the camera.
    assert SMALLEST_FRUIT_PX - 0.01 <= factor * 3000 * 0.07 / 7.4 < 2 * SMALLEST_FRUIT_PX
