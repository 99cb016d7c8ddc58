"""Plan each block's flight so that its fruit can be counted: height, line spacing and speed.

The constants are judgements.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from ripemap_atlas.geometry.arrays import to_the_right
from ripemap_atlas.orchard.trees import Orchard
from ripemap_common.errors import RipemapError
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M, SMALLEST_FRUIT_PX

# A fruit's width at the middle of the picture. At the far edge it then still has more than the 10
# px that are the limit.
WANTED_FRUIT_PX = 18.0
OVERLAP, SIDE_OVERLAP = 0.7, 0.3
# The least height above the tallest tree, and the greatest above the ground.
CLEARANCE_M, CEILING_M = 4.0, 120.0
# The motion blur allowed, as a share of a fruit's width.
BLUR_PER_FRUIT = 0.1
FASTEST_M_S = 8.0
TURN_S = 6.0
BYTES_PER_PIXEL = 0.45


class DroneCamera(NamedTuple):
    """The camera to plan for. `interval_s` is the least time between two of its photos."""

    width_px: int
    height_px: int
    focal_px: float
    interval_s: float
    shutter_s: float


class BlockPlan(NamedTuple):
    """How to fly one block, and the photos, time and storage that it will take."""

    block: str | None
    trees: int
    height_m: float
    tilt_deg: float
    """Below the horizon, looking across the rows."""
    row_bearing_deg: int
    speed_m_s: float
    overlap: float
    side_overlap: float
    line_spacing_m: float
    photo_spacing_m: float
    fruit_px: float
    photos: int
    minutes: float
    gigabytes: float


def plan_blocks(
    orchard: Orchard, camera: DroneCamera, fruit_mm: float, tilt_deg: float
) -> Iterator[tuple[BlockPlan, shapely.Polygon]]:
    """Give each block's flight plan, and its boundary in (lon, lat).

    `tilt_deg` is below the horizon. Unless the camera looks nearly straight down, both sides of the
    rows are flown. Raises if fruit cannot be resolved from a safe height.
    """
    tilt = math.radians(tilt_deg)
    ideal_height = FRUIT_LEVEL_M + camera.focal_px * fruit_mm / 1000 / WANTED_FRUIT_PX * math.sin(
        tilt
    )
    height = min(max(math.floor(ideal_height * 2) / 2, orchard.tallest_m + CLEARANCE_M), CEILING_M)
    above_fruit = height - FRUIT_LEVEL_M
    metres_per_px = above_fruit / math.sin(tilt) / camera.focal_px
    fruit_px = fruit_mm / 1000 / metres_per_px
    if fruit_px < SMALLEST_FRUIT_PX:
        raise RipemapError(
            f"this camera cannot resolve {fruit_mm:g} mm fruit from a safe height: it would be "
            f"{fruit_px:.0f} px wide"
        )
    half_view = math.atan(camera.height_px / 2 / camera.focal_px)
    # Beyond this, the row in front hides most of the next.
    flattest = max(tilt - half_view, min(tilt, math.radians(35)))
    swath = above_fruit * (1 / math.tan(flattest) - 1 / math.tan(tilt + half_view))
    rows_per_line = max(1, math.floor(swath * (1 - SIDE_OVERLAP) / orchard.row_spacing_m))
    line_spacing = rows_per_line * orchard.row_spacing_m
    photo_spacing = camera.width_px * metres_per_px * (1 - OVERLAP)
    speed = min(
        photo_spacing / camera.interval_s,
        BLUR_PER_FRUIT * fruit_mm / 1000 / camera.shutter_s,
        FASTEST_M_S,
    )
    for block in np.unique(orchard.block_of):
        trees = np.flatnonzero(orchard.block_of == block)
        along = orchard.along[trees[len(trees) // 2]]
        lengths = _line_lengths(orchard.xy[trees], along, line_spacing)
        sides = 1 if tilt_deg > 80 else 2
        photos = sides * int((np.ceil(lengths / photo_spacing) + 1).sum())
        seconds = sides * (lengths / speed + TURN_S + line_spacing / speed).sum()
        outline = (
            shapely.multipoints(orchard.xy[trees])
            .convex_hull.buffer(orchard.row_spacing_m / 2, 1, "square", "mitre")
            .simplify(0.3)
        )
        yield (
            BlockPlan(
                block=orchard.trees.block[trees[0]],
                trees=len(trees),
                height_m=height,
                tilt_deg=tilt_deg,
                row_bearing_deg=round(math.degrees(math.atan2(*along))) % 180,
                speed_m_s=max(math.floor(speed * 10) / 10, 0.1),
                overlap=OVERLAP,
                side_overlap=round(max(0, 1 - line_spacing / swath), 2),
                line_spacing_m=round(line_spacing, 1),
                photo_spacing_m=round(photo_spacing, 1),
                fruit_px=round(fruit_px, 1),
                photos=photos,
                minutes=round(float(seconds) / 60, 1),
                gigabytes=round(
                    photos * camera.width_px * camera.height_px * BYTES_PER_PIXEL / 1e9, 2
                ),
            ),
            shapely.Polygon(orchard.frame.to_outline(shapely.get_coordinates(outline))),
        )


def _line_lengths(xy: np.ndarray, along: np.ndarray, spacing_m: float) -> np.ndarray:
    """Give the length in metres of each flight line over trees at (N, 2) points."""
    across = xy @ to_the_right(along)
    strips = ((across - across.min()) / spacing_m + 0.2).astype(int)
    line = np.unique(strips, return_inverse=True)[1]
    return np.array([np.ptp(xy[line == n] @ along) for n in range(line.max() + 1)])
