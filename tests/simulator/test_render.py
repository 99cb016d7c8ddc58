"""The simulated photos, against their truth and against geometry that is worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from ripemap_simulator.camera import Camera
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import Scenario


def small(**changes):
    return Scenario(**{"rows": 1, "trees_per_row": 4, "height_m": 5, "width_px": 960} | changes)


def test_points_project_where_they_should():
    # The camera looks across the rows, so its right is towards -y.
    camera = Camera(0, 0, np.array([0, 0, 10.0]), 90, 45, (400, 200), -0.1, 300)
    pixels, _, depth = camera.project(np.array([[10, 0, 0], [10, -(50**0.5), 0.0]]))
    assert depth == pytest.approx(200**0.5)
    assert pixels == pytest.approx(np.array([[200, 100], [200 + 150 * (1 - 0.025), 100]]))


@pytest.mark.parametrize("seed", range(5))
def test_pixels_go_to_the_world_and_back(seed):
    random = np.random.default_rng(seed)
    heading, down, k1 = random.uniform((0, 30, -0.12), (360, 90, 0.1))
    camera = Camera(0, 0, random.normal(0, 9, 3), heading, down, (4000, 2250), k1, 3000)
    pixels = random.uniform(0, camera.size, (300, 2))
    points = camera.position + random.uniform(2, 50, (300, 1)) * camera.rays(pixels)
    assert camera.project(points)[0] == pytest.approx(pixels, abs=0.01)
    assert camera.may_see(points, 1e-6).all()
    assert not camera.may_see(2 * camera.position - points, 0.1).any()


@pytest.mark.parametrize("form", ["spindle", "wall", "v_trellis", "round"])
def test_red_fruit_is_where_the_truth_says_and_some_is_hidden(form):
    scenario = small(seed=1, form=form, height_m=7, width_px=1400, wind_m=0.05, slope=0.2)
    scene = Scene(scenario)
    pixels, seen = scene.photograph(true_cameras(scenario)[0])
    plain = (seen.shown > 0.95) & (scene.orchard.fruit.colour[seen.fruit] > 0.75)
    x, y = seen.pixels[plain].astype(int).T
    red, green, _ = pixels[y, x].T.astype(float)
    assert plain.sum() >= 3 and np.median(red / green) > 1.8
    assert 0.2 < (seen.shown < 0.5).mean() < 0.9


def test_wind_moves_hanging_fruit_between_photos_but_not_fallen_fruit():
    scenario = small(wind_m=0.03, fallen_share=0.2)
    scene, camera = Scene(scenario), true_cameras(scenario)[0]
    first, second = (scene.photograph(replace(camera, time_s=time_s))[1] for time_s in (0, 1))
    fruit, a, b = np.intersect1d(first.fruit, second.fruit, return_indices=True)
    moved_m = np.linalg.norm(first.pixels[a] - second.pixels[b], axis=1)
    moved_m *= scene.orchard.fruit.radius_m[fruit] / first.radius_px[a]
    fallen = scene.orchard.fruit.fallen[fruit]
    assert moved_m[fallen].max() == 0
    assert 0.01 < moved_m[~fallen].mean() < 0.05


@pytest.mark.parametrize(("cloud", "darkness"), [(0, (0.4, 0.8)), (1, (0.85, 1.15))])
def test_a_sun_in_the_east_casts_shadows_to_the_west(cloud, darkness):
    scenario = small(
        form="wall", bearing_deg=0, sun_azimuth_deg=90, sun_elevation_deg=45, cloud=cloud
    )
    camera = Camera(0, 0, np.array([0, 1.3, 12]), 0, 90, (640, 360), 0, 600)
    pixels, _ = Scene(scenario).photograph(camera)
    # The canopy's middle is 1.8 m up, so its shadow is 1.8 m or 90 pixels from the row.
    west, east = (pixels[140:220, x - 20 : x + 20].mean() for x in (320 - 90, 320 + 90))
    assert darkness[0] < west / east < darkness[1]


def test_a_photo_of_no_tree_shows_ground_and_no_fruit():
    camera = Camera(0, 0, np.array([-90, 0, 10.0]), -90, 45, (320, 180), 0, 300)
    pixels, seen = Scene(small()).photograph(camera)
    red, green, blue = pixels.mean(axis=(0, 1))
    assert green > red > blue and len(seen.fruit) == 0


@pytest.mark.parametrize(("following", "rise_m"), [(True, 0.3 * 19), (False, 0)])
def test_a_drone_follows_a_slope_or_flies_level_above_its_top(following, rise_m):
    cameras = true_cameras(small(trees_per_row=20, slope=0.3, terrain_following=following))
    heights = np.array([camera.position[2] for camera in cameras])
    assert heights.max() == pytest.approx(5 + 0.3 * 19, abs=0.5)
    assert np.ptp(heights) == pytest.approx(rise_m, abs=0.8)
