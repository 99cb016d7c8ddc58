"""Check a camera's height against the size of its fruit, where the ground was not measured.

The height in the tags counts from the launch point, which may be well above or below the trees.
"""

from dataclasses import replace

import numpy as np

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.terrain import Plane
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M

# A detection's radius is this many times its fruit's, as measured on rendered fruit.
DETECTED_PER_TRUE_RADIUS = 1.12
# Fruit and trees vary, so only a distance that is out by this factor contradicts the tags.
LEAST_CONTRADICTION = 1.3
# The error of a height that rests on the fruit's size, as a share of it. Both are judgements.
HEIGHT_SIGMA_SHARE = 0.15
FEWEST_FRUIT = 10
# A camera that looks down by less than this sine learns little of its height from a distance.
LEAST_DOWNWARD = 0.3


def over_ground_by_fruit_size(
    camera: Camera, fruit: Floats, fruit_mm: float | None
) -> Camera | None:
    """Give the camera with level ground where the size of its (N, 5) fruit puts that.

    Gives None if the fruit agrees with the camera's own ground, or cannot tell.
    """
    if len(fruit) < FEWEST_FRUIT or not fruit_mm or -camera.rotation[2, 2] < LEAST_DOWNWARD:
        return None
    rays = camera.rays(fruit[:, :2])
    depths = camera.lens.focal_x * DETECTED_PER_TRUE_RADIUS * fruit_mm / 2000 / fruit[:, 2]
    expected = camera.terrain.reach(camera.position, rays, FRUIT_LEVEL_M)
    ratio = np.median(np.nan_to_num(expected) / depths)
    if 1 / LEAST_CONTRADICTION < ratio < LEAST_CONTRADICTION:
        return None
    height_m = float(np.median(depths * -rays[:, 2])) + FRUIT_LEVEL_M
    return replace(
        camera,
        terrain=Plane.level_at(camera.position[2] - height_m),
        sigma_m=float(np.hypot(camera.sigma_m, HEIGHT_SIGMA_SHARE * height_m)),
    )
