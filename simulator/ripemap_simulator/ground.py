"""Paint the ground: grass, the bare strips under the rows, and the trees' shadows."""

import cv2
import numpy as np

from ripemap_simulator.camera import Camera
from ripemap_simulator.orchard import Orchard
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.sprites import Sprite

# How far the painted ground reaches beyond the trees.
MARGIN_M = 22.0
MAP_M_PER_PX, GRAIN_M_PER_PX = 0.05, 0.007
GRAIN_PX = 1536
GRASS, DRY_GRASS, SOIL = np.array([(92, 122, 58), (140, 142, 84), (118, 100, 78)], np.float32)
# How far a shadow falls in (x, y) for each metre of height.
SHADOW_PER_HEIGHT = np.array([0.3, 0.22])
# Rays are cast this many pixels apart, and the ground between them is interpolated.
MESH_STEP_PX = 16


class Ground:
    """A texture map of the orchard's ground, with a finer grain that is tiled over it."""

    def __init__(self, scenario: Scenario, orchard: Orchard) -> None:
        random = np.random.default_rng([scenario.seed, 4])
        self._slope = scenario.slope
        trees = orchard.trees
        width, height = ((trees.foot[:, :2].max(axis=0) + 2 * MARGIN_M) / MAP_M_PER_PX).astype(int)

        def mottle(cell_px: float, size: tuple[int, int] = (width, height)) -> np.ndarray:
            cells = random.standard_normal(
                (2 + int(size[1] / cell_px), 2 + int(size[0] / cell_px)), np.float32
            )
            return cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC)

        def map_pixel(xy: np.ndarray) -> list[int]:
            return ((xy + MARGIN_M) / MAP_M_PER_PX).astype(int).tolist()

        bare, shade = np.zeros((2, height, width), np.float32)
        for row in np.unique(trees.row):
            ends = trees.foot[trees.row == row][[0, -1], :2]
            cv2.line(bare, map_pixel(ends[0]), map_pixel(ends[1]), (1.0,), int(1.1 / MAP_M_PER_PX))
        for leaf in orchard.leaves:
            above = leaf[2] - scenario.slope * leaf[1]
            cv2.circle(shade, map_pixel(leaf[:2] + above * SHADOW_PER_HEIGHT), 2, (1.0,), -1)
        dryness = np.clip(0.3 + 0.18 * mottle(70) + 0.15 * mottle(9), 0, 1)[..., None]
        bare = np.clip(3 * (cv2.blur(bare, (9, 9)) + 0.14 * mottle(4) - 0.4), 0, 1)[..., None]
        colour = GRASS + dryness * (DRY_GRASS - GRASS)
        colour += bare * (SOIL - colour)
        colour *= ((1 + 0.09 * mottle(2.5)) * (1 - 0.5 * cv2.blur(shade, (2, 2))))[..., None]
        self._map = np.clip(colour, 0, 255).astype(np.uint8)
        grain = sum(mottle(cell, (GRAIN_PX, GRAIN_PX)) for cell in (1.5, 4))
        self._grain = np.clip(128 + 15 * grain, 0, 255).astype(np.uint8)

    def view(self, camera: Camera) -> Sprite:
        """Paint the ground as the camera sees it, with a fourth channel of zeros.

        It is drawn at half size, which also gives the softness of ground that is out of focus.
        """
        half = camera.size[0] // 2, camera.size[1] // 2
        columns, rows = (side // MESH_STEP_PX for side in half)
        mesh = np.dstack(
            np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)
        )
        positions = camera.ground_under(mesh * camera.size, self._slope) + MARGIN_M
        positions = cv2.resize(positions.astype(np.float32), half)
        colour = cv2.remap(
            self._map, positions / MAP_M_PER_PX, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )
        grain = cv2.remap(
            self._grain, positions / GRAIN_M_PER_PX, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
        )
        colour = cv2.multiply(colour, cv2.merge([grain] * 3), scale=1 / 128)
        return cv2.resize(cv2.merge([*cv2.split(colour), np.zeros_like(grain)]), camera.size)
