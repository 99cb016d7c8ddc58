"""Work out how wide fruit appears in a photo, and whether that is enough to count it."""

from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.camera import Camera, camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_schemas.fruit_scale import (
    FRUIT_LEVEL_M,
    LOW_CAMERA_M,
    NEAREST_ROW_M,
    SMALLEST_FRUIT_PX,
)
from ripemap_schemas.photo import PhotoTags

# The share of a picture that must resolve fruit for the photo to be searched. A judgement.
LEAST_USEFUL_SHARE = 0.2
_GRID = np.dstack(np.meshgrid(*[np.linspace(0.1, 0.9, 5)] * 2)).reshape(-1, 2)


class Resolution(NamedTuple):
    """How finely one photo shows fruit."""

    fruit_px: float
    """A fruit's usual width, in the part of the picture where it can be counted if there is one."""
    resolves_fruit: bool
    highest_m: float
    """The greatest height from which this camera, at this tilt, resolves fruit."""


def fruit_width_px(camera: Camera, depth_m: np.ndarray, fruit_mm: float) -> np.ndarray:
    """Give the width in pixels of a fruit `fruit_mm` across, at each depth."""
    return camera.lens.focal_x * fruit_mm / 1000 / depth_m


def is_below_launch(tags: PhotoTags) -> bool:
    """Say whether a photo has a whole pose and a lens, but is no higher than its launch point.

    Such a height does not say how far away the trees are.
    """
    pose = tags.pose
    is_aimed = None not in (pose.yaw, pose.pitch, tags.lens)
    return is_aimed and pose.height_m is not None and pose.height_m <= 0


def resolution_of(tags: PhotoTags, fruit_mm: float) -> Resolution | None:
    """Work out a photo's resolution from its tags; None if they give no scale, or only sky."""
    pose = tags.pose
    if pose.lon is None or pose.lat is None or is_below_launch(tags):
        return None
    camera = camera_of(tags, LocalFrame(pose.lon, pose.lat))
    if camera is None:
        return None
    height, axis = camera.position[2], camera.rotation[:, 2]
    if height < LOW_CAMERA_M:
        depths = np.array([NEAREST_ROW_M])
    else:
        depths = (camera.on_ground(_GRID * camera.size, FRUIT_LEVEL_M) - camera.position) @ axis
    widths = fruit_width_px(camera, depths[np.isfinite(depths)], fruit_mm)
    if not len(widths):
        return None
    resolved = widths[widths >= SMALLEST_FRUIT_PX]
    resolves = len(resolved) >= LEAST_USEFUL_SHARE * len(depths)
    # Width and depth are inversely proportional, so the same formula gives one from the other.
    greatest_depth = float(fruit_width_px(camera, np.array(SMALLEST_FRUIT_PX), fruit_mm))
    highest = FRUIT_LEVEL_M + greatest_depth * max(-float(axis[2]), 0.2)
    return Resolution(float(np.median(resolved if resolves else widths)), resolves, highest)
