"""Leaving out plain bands must not leave out fruit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import Scenario
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector
from ripemap_vision.first_pass import busy_lines, crop_to_lines
from ripemap_vision.model_file import FRUIT_MODEL, read_model
from ripemap_vision.training.evaluation.box_scoring import count_hits

NATIVE_PX = 22
LIGHTS = {"as it is": (1, 0), "haze": (0.5, 110), "dusk": (0.35, 0)}


def lit(pixels, light):
    gain, veil = LIGHTS[light]
    return DecodedImage.of_pixels((pixels * gain + veil).astype(np.uint8))


def searched_share(picture):
    rows, columns = busy_lines(picture, picture.width, picture.height)
    return len(rows) * len(columns) / picture.width / picture.height


def check_same_fruit(picture):
    detector = Detector(read_model(FRUIT_MODEL))
    every, quick = (detector.find(picture, NATIVE_PX, choice) for choice in (True, False))
    assert count_hits(quick, every[:, [0, 1, 2, 2]]) >= 0.97 * max(len(every), len(quick)) > 40


@pytest.mark.parametrize("light", LIGHTS)
def test_a_row_end_gives_the_same_fruit_from_fewer_pixels(light):
    scenario = Scenario(seed=5, rows=2, trees_per_row=12)
    picture = lit(Scene(scenario).photograph(true_cameras(scenario)[0])[0], light)
    check_same_fruit(picture)
    assert searched_share(picture) < 0.9


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("kind", ["apple_developing", "pear"])
def test_real_green_fruit_is_found_among_real_fields(data, kind, light):
    field = DecodedImage(min((data / "flights/seneca").glob("*.[jJ][pP][gG]")).read_bytes())
    pixels = field.resized(2400, 1800).copy()
    for n, path in enumerate(sorted((data / "fruit" / kind / "images/val").iterdir())[::4][:20]):
        top, left = 100 + 430 * (n // 5), 50 + 470 * (n % 5)
        pixels[top : top + 320, left : left + 320] = DecodedImage(path.read_bytes()).resized(
            320, 320
        )
    check_same_fruit(lit(pixels, light))


def test_a_picture_with_nothing_to_go_by_is_searched_whole():
    assert searched_share(DecodedImage.of_pixels(np.full((600, 900, 3), 90, np.uint8))) == 1


@given(st.integers(512, 900), st.integers(512, 900), st.floats(0, 1), st.floats(0, 1))
def test_a_busy_patch_is_kept_wherever_it_lies(width, height, across, down):
    pixels = np.full((height, width, 3), 120, np.uint8)
    top, left = int(down * (height - 160)), int(across * (width - 160))
    patch = np.random.default_rng(0).integers(0, 100, (16, 16, 3)).repeat(10, 0).repeat(10, 1)
    pixels[top : top + 160, left : left + 160] = patch
    kept = crop_to_lines(pixels, *busy_lines(DecodedImage.of_pixels(pixels), width, height))
    assert (kept != 120).sum() == patch.size > kept.size / 4
