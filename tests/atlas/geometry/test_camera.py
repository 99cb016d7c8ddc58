"""Projecting between pixels and the ground."""

import io

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.ground_points import Location, locate
from ripemap_schemas.photo import Lens, PhotoTags, Pose
from ripemap_schemas.tags.reading import read_tags
from tests.support.photos import jpeg, noise

PINHOLE = Lens(focal_x=1000, focal_y=1000)
BARREL = Lens(
    focal_x=1400,
    focal_y=1402,
    offset_x=9,
    offset_y=-4,
    distortion=[-0.27, 0.11, 1e-4, -2e-4, -0.03],
)


def tags(lens=PINHOLE, **pose):
    pose = {"lon": 5, "lat": 50, "height_m": 10, "yaw": 0, "pitch": -90} | pose
    return PhotoTags(width=2000, height=1500, pose=Pose(**pose), lens=lens)


def camera(*lens, **pose):
    return camera_of(tags(*lens, **pose), LocalFrame(5, 50))


@pytest.mark.parametrize(
    ("pose", "pixel", "east_north"),
    [
        ({}, (1500, 750), (5, 0)),
        ({}, (1000, 250), (0, 5)),
        ({"yaw": 90}, (1500, 250), (5, -5)),
        ({"pitch": -45, "yaw": 180}, (1000, 750), (0, -10)),
        ({"pitch": -45}, (2000, 750), (200**0.5, 10)),
        ({"roll": 90}, (1000, 250), (5, 0)),
        # Right wing down swings a belly camera to the left; nose up swings it forward.
        ({"roll": 45, "mount": "fixed"}, (1000, 750), (-10, 0)),
        ({"pitch": -45, "mount": "fixed"}, (1000, 750), (0, 10)),
    ],
)
def test_points_worked_out_by_hand(pose, pixel, east_north):
    assert camera(**pose).on_ground(np.array([pixel]))[0, :2] == pytest.approx(east_north, abs=1e-6)


@given(
    st.floats(-180, 180),
    st.floats(-110, -50),
    st.floats(-8, 8),
    st.sampled_from([PINHOLE, BARREL]),
    st.sampled_from([0, 2]),
)
def test_there_and_back(yaw, pitch, roll, lens, turns):
    view = camera(lens.model_copy(update={"quarter_turns": turns}), yaw=yaw, pitch=pitch, roll=roll)
    pixels = np.random.default_rng(0).uniform((0, 0), (2000, 1500), (300, 2))
    assert view.project(view.position + 7 * view.rays(pixels)) == pytest.approx(pixels, abs=0.05)


def test_barrel_distortion_pushes_the_corners_out():
    lens = Lens(focal_x=1000, focal_y=1000, distortion=[-0.1, 0, 0, 0, 0])
    assert camera(lens).on_ground(np.array([[1900.0, 750]]))[0, 0] == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize(("lon", "lat"), [(-71, -33), (179.99999, -17), (6, 60)])
def test_locate_anywhere_on_earth(lon, lat):
    found = locate(tags(lon=lon, lat=lat), 1500, 750)
    bearing, _, metres = pyproj.Geod(ellps="WGS84").inv(lon, lat, found.lon, found.lat)
    assert (bearing, metres) == pytest.approx((90, 5), abs=1e-3)


def test_a_ray_into_the_sky_has_no_position():
    assert locate(tags(pitch=-10), 1000, 0) == Location(None, None, None)
    assert len(camera(pitch=60).footprint()) == 0
    outline = camera(pitch=-10).footprint()
    assert shapely.Polygon(outline).is_valid
    assert np.linalg.norm(outline, axis=1).max() < 200


@pytest.mark.parametrize("missing", ["yaw", "pitch", "height_m"])
def test_a_photo_that_cannot_be_aimed_lies_at_its_position(missing):
    assert locate(tags(**{missing: None}), 0, 0) == Location(5, 50, 50)


def test_turned_pictures_show_the_same_ground():
    def found(x, y, **options):
        return locate(read_tags(io.BytesIO(jpeg(**options))), x, y)[:2]

    wanted = pytest.approx(found(300, 40), abs=1e-9)
    stored_sideways = noise().transpose(Image.Transpose.ROTATE_90)
    assert found(300, 40, image=stored_sideways, main={"Orientation": 6}) == wanted
    assert found(200, 300, main={"Orientation": 6}) == wanted
