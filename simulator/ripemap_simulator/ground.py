"""Draw the ground: grass or soil, the bare strips under the rows, and the trees' shadows."""

import cv2
import numpy as np

from ripemap_simulator.arrays import Pixels
from ripemap_simulator.camera import Camera
from ripemap_simulator.lighting import Light, lit, packed, pixel_of, sunlit
from ripemap_simulator.orchard import Orchard
from ripemap_simulator.scenario import GroundCover, Scenario
from ripemap_simulator.vectors import blend, compiled

# How far the map of colours reaches beyond the trees. After that it repeats.
MARGIN_M = 22.0
MAP_M_PER_PX, GRAIN_M_PER_PX = 0.06, 0.005
GRAIN_PX = 1024
# The two colours between which an alley varies, and the colour of the soil under the rows.
COVERS: dict[GroundCover, tuple[tuple[int, int, int], ...]] = {
    "green": ((82, 108, 54), (120, 124, 74), (116, 100, 80)),
    "dry": ((156, 138, 92), (124, 116, 74), (122, 102, 80)),
    "red_soil": ((124, 74, 52), (132, 92, 68), (112, 64, 46)),
}
# Rays are cast this many pixels apart, and the ground between them is interpolated.
MESH_STEP_PX = 32
# The shares of the light of the sky and of the sun that rough ground between trees sends back.
SKY_SHARE, SUN_SHARE = 0.62, 0.85


class Ground:
    """A map of the ground's colours, with a finer grain of blades or clods that is laid over it."""

    def __init__(self, scenario: Scenario, orchard: Orchard) -> None:
        random = np.random.default_rng([scenario.seed, 4])
        self._terrain = orchard.terrain
        self._colours = packed(_colour_map(scenario, orchard, random))
        self._grain = np.dstack([_blades(random), _clods(random)])

    def draw(
        self,
        camera: Camera,
        light: Light,
        shadows: np.ndarray,
        canvas: np.ndarray,
        depths: np.ndarray,
    ) -> None:
        """Draw the ground wherever it is nearer than `depths`."""
        steps = (np.arange(side // MESH_STEP_PX + 2) * MESH_STEP_PX + 0.5 for side in camera.size)
        rays = camera.rays(np.dstack(np.meshgrid(*steps)))
        depth = self._terrain.meet(camera.position, rays)[..., None]
        mesh = np.dstack([camera.position + depth * rays, depth])
        _draw_ground(mesh, self._colours, self._grain, light, shadows, canvas, depths)


def _noise(cell_px: float, size: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    cells = 2 + int(size[1] / cell_px), 2 + int(size[0] / cell_px)
    return cv2.resize(
        random.standard_normal(cells, np.float32), size, interpolation=cv2.INTER_CUBIC
    )


def _colour_map(scenario: Scenario, orchard: Orchard, random: np.random.Generator) -> Pixels:
    """Paint the ground from above. The fourth channel is 1 where it is bare, and else 0."""
    trees = orchard.trees
    size = tuple(
        ((trees.foot[:, :2].max(axis=0) + 2 * MARGIN_M) / MAP_M_PER_PX).astype(int).tolist()
    )
    strips = np.zeros(size[::-1], np.float32)
    for row in np.unique(trees.row):
        ends = (trees.foot[trees.row == row][[0, -1], :2] + MARGIN_M) / MAP_M_PER_PX
        cv2.line(strips, *ends.astype(int).tolist(), (1.0,), int(1.2 / MAP_M_PER_PX))
    first, second, soil = np.array(COVERS[scenario.ground], np.float32)
    blend = np.clip(0.35 + 0.2 * _noise(60, size, random) + 0.17 * _noise(7, size, random), 0, 1)
    worn = (
        cv2.blur(strips, (9, 9)) + 0.14 * _noise(3, size, random) + 0.1 * _noise(25, size, random)
    )
    bare = np.clip(3 * (worn - 0.35), 0, 1)
    colour = first + blend[..., None] * (second - first)
    colour += bare[..., None] * (soil - colour)
    colour *= 1 + 0.06 * _noise(2, size, random)[..., None]
    is_bare = (bare > 0.5) | (scenario.ground == "red_soil")
    return np.dstack([np.clip(colour, 0, 255).astype(np.uint8), is_bare.astype(np.uint8)])


def _blades(random: np.random.Generator) -> Pixels:
    """Draw the grain of grass, as short strokes of several shades about 128."""
    grain = np.full((GRAIN_PX, GRAIN_PX), 95, np.uint8)
    for shade in range(104, 170, 12):
        roots = random.uniform(0, GRAIN_PX, (14_000, 1, 2))
        strokes = roots + random.normal(0, 4, (len(roots), 2, 2))
        cv2.polylines(grain, strokes.astype(np.int32), False, (shade,))
    return cv2.GaussianBlur(grain, (0, 0), 0.5)


def _clods(random: np.random.Generator) -> Pixels:
    """Draw the grain of soil, as lumps of several sizes about 128."""
    lumps = sum(_noise(cell, (GRAIN_PX, GRAIN_PX), random) for cell in (1.6, 4, 10))
    return np.clip(128 + 8 * lumps, 0, 255).astype(np.uint8)


@compiled
def _draw_ground(
    mesh: np.ndarray,
    colours: np.ndarray,
    grain: Pixels,
    light: Light,
    shadows: np.ndarray,
    canvas: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Fill in the ground from a mesh of its (x, y, z, depth)."""
    shade = lit(light, (1.0, 1.0, 1.0), SKY_SHARE, 0.0, 0.0)
    sun = lit(light, (1.0, 1.0, 1.0), SKY_SHARE, SUN_SHARE * light.sun[2], 0.0)
    line = np.empty((mesh.shape[1], 4))
    for row in range(depths.shape[0]):
        above, down = row // MESH_STEP_PX, row % MESH_STEP_PX / MESH_STEP_PX
        for n in range(len(line)):
            for k in range(4):
                line[n, k] = mesh[above, n, k] * (1 - down) + mesh[above + 1, n, k] * down
        for column in range(depths.shape[1]):
            n, right = column // MESH_STEP_PX, column % MESH_STEP_PX / MESH_STEP_PX
            if line[n, 3] + right * (line[n + 1, 3] - line[n, 3]) >= depths[row, column]:
                continue
            x = line[n, 0] + right * (line[n + 1, 0] - line[n, 0])
            y = line[n, 1] + right * (line[n + 1, 1] - line[n, 1])
            z = line[n, 2] + right * (line[n + 1, 2] - line[n, 2])
            # Two layers of grain lie at an angle, so that their sum never repeats.
            i, j = _grain_cell(x), _grain_cell(y)
            turned_i, turned_j = _grain_cell(0.67 * x - 0.13 * y), _grain_cell(0.67 * y + 0.13 * x)
            # The grain also frays the edges of the map's coarse cells.
            map_i = _map_cell(y + (grain[i, j, 1] - 128.0) * 0.002, colours.shape[0])
            map_j = _map_cell(x + (grain[turned_i, turned_j, 1] - 128.0) * 0.002, colours.shape[1])
            texel = np.int64(colours[map_i, map_j])
            bare = np.uint64(texel >> 24)
            times = float(grain[i, j, bare]) * grain[turned_i, turned_j, bare] / 128**2
            colour = blend(shade, sun, sunlit(light, shadows, (x, y, z)))
            canvas[row, column] = pixel_of(colour, texel, times, 0)


@compiled
def _grain_cell(metres: float) -> np.uint64:
    return np.uint64(int(metres / GRAIN_M_PER_PX + 2**24) & (GRAIN_PX - 1))


@compiled
def _map_cell(metres: float, cells: int) -> np.uint64:
    cell = int((metres + MARGIN_M) / MAP_M_PER_PX)
    return np.uint64(cell if 0 <= cell < cells else cell % cells)
