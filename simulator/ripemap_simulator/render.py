"""Render photos of the orchard in 3-D, and note which fruit shows in them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ripemap_simulator.arrays import Floats, Indices, Pixels
from ripemap_simulator.camera import Camera
from ripemap_simulator.cut_out_tiles import LabelledPictures, cut_out_tiles
from ripemap_simulator.drawn_tiles import draw_tiles
from ripemap_simulator.forms import UP
from ripemap_simulator.ground import Ground
from ripemap_simulator.lighting import light_photo, packed, sun_direction
from ripemap_simulator.orchard import plant
from ripemap_simulator.rasterising import View, draw_shapes
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.shadows import cast_shadows
from ripemap_simulator.tree_shapes import TreeShapes, fruit_mark
from ripemap_simulator.vectors import as_vector

# The shapes of the trees that were last in view are kept, up to this much ground.
KEPT_M2 = 3000
# Leaves, weeds and fallen fruit reach this far beyond a tree's branches.
FRINGE_M = 0.9
# The standard deviations of the lens's own blur, and of the sensor's noise in levels.
SOFTNESS_PX, NOISE = 0.7, 2.0
NOISE_ROWS = 48


class FruitInView(NamedTuple):
    """The fruit that shows in a photo: its indices, and its centres and radii in pixels."""

    fruit: Indices
    pixels: Floats
    radius_px: Floats
    shown: Floats
    """The share of each fruit's disc that nothing else in the scene covers."""


class Scene:
    """A scenario's orchard, ready to be photographed."""

    def __init__(self, scenario: Scenario, textures: Iterable[LabelledPictures] = ()) -> None:
        """Plant the orchard, and make its tiles.

        If `scenario.textures` names a folder, `textures` must be the data sets in it, which the
        caller reads. Otherwise the tiles are drawn.
        """
        random = np.random.default_rng([scenario.seed, 5])
        self._scenario = scenario
        self.orchard = orchard = plant(scenario)
        self._tiles = (
            cut_out_tiles(scenario.textures, textures, random)
            if scenario.textures
            else draw_tiles(random)
        )
        self._ground = Ground(scenario, orchard)
        kept = int(KEPT_M2 / (scenario.row_spacing_m * scenario.tree_spacing_m))
        self._shapes_of = lru_cache(kept)(TreeShapes(scenario, orchard, self._tiles).build)
        self._sun = sun_direction(scenario, orchard.bearing_deg)
        half_height = orchard.trees.height_m / 2
        self._middles = orchard.trees.foot + np.outer(half_height, UP)
        self._reach_m = np.hypot(half_height, orchard.trees.radius_m) + FRINGE_M

    def photograph(self, camera: Camera) -> tuple[Pixels, FruitInView]:
        """Render what the camera sees, and give the RGB pixels and the fruit in them."""
        scenario = self._scenario
        moment = [scenario.date.toordinal(), camera.drone, round(1000 * camera.time_s)]
        random = np.random.default_rng([scenario.seed, 11, *moment])
        in_view = camera.may_see(self._middles, self._reach_m)
        shadow_ends = self._middles - np.outer(self._reach_m / self._sun[2], self._sun)
        trees = np.flatnonzero(in_view | camera.may_see(shadow_ends, self._reach_m))
        # Near trees come first, so that few pixels are lit and then covered.
        trees = trees[np.argsort(self._middles[trees] @ camera.axes[2], kind="stable")]
        sway = self._sway(trees, random)

        light, shadows = light_photo(
            scenario, self._sun, self._middles[trees], self._reach_m.max(), random
        )
        for tree in trees:
            cast_shadows(self._shapes_of(tree), sway[tree], light, shadows)
        canvas = np.empty((*camera.size[::-1], 4), np.uint8)
        buffers = shadows, packed(canvas), np.full(camera.size[::-1], np.inf, np.float32)
        right, down, sight = map(as_vector, camera.axes)
        view = View(as_vector(camera.position), right, down, sight, camera.focal_px, camera.k1)
        tiles = packed(self._tiles.pixels)
        for tree in trees[in_view[trees]]:
            draw_shapes(self._shapes_of(tree), sway[tree], tiles, view, light, *buffers)
        self._ground.draw(camera, light, *buffers)

        fruit = self.orchard.fruit
        near = np.flatnonzero(in_view[fruit.tree])
        near = near[camera.may_see(fruit.centre[near], FRINGE_M)]
        moved = fruit.flex[near, None] * sway[fruit.tree[near], fruit.branch[near]]
        pixels, px_per_m, depth = camera.project(fruit.centre[near] + moved)
        radius_px = fruit.radius_m[near] * px_per_m
        shown = _shown(canvas, near, pixels, radius_px)
        some = (shown > 0) & np.isfinite(depth)
        seen = FruitInView(near[some], pixels[some], radius_px[some], shown[some])
        return _develop(canvas, scenario.blur_px, random), seen

    def _sway(self, trees: Indices, random: np.random.Generator) -> np.ndarray:
        """Draw how far the wind has moved each branch's tip, as (all trees, branches, 3).

        Half of the variance is a gust that bends neighbouring trees together.
        """
        sway = np.zeros((*self.orchard.trees.branches.shape[:2], 3), np.float32)
        phases = self._middles[trees, :2] @ random.normal(0, 0.5, (2, 2)) + random.uniform(0, 7, 2)
        sway[trees, :, :2] = 0.5**0.5 * np.cos(phases)[:, None]
        sway[trees] += random.normal(0, 6**-0.5, sway[trees].shape)
        return sway * np.float32(self._scenario.wind_m)


def _shown(canvas: Pixels, fruit: Indices, pixels: Floats, radius_px: Floats) -> Floats:
    """Measure how much of each fruit is left uncovered, by sampling the canvas over its disc."""
    grid = np.dstack(np.meshgrid(*[np.linspace(-0.9, 0.9, 8)] * 2)).reshape(-1, 2)
    disc = grid[(grid**2).sum(axis=1) < 0.9]
    x, y = (np.floor(pixels[:, [n]] + np.outer(radius_px, disc[:, n])).astype(int) for n in (0, 1))
    height, width = canvas.shape[:2]
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    marks = packed(canvas).take(y * width + x, mode="clip") >> 24
    return (inside & (marks == fruit_mark(fruit)[:, None])).mean(axis=1)


def _develop(canvas: Pixels, blur_px: float, random: np.random.Generator) -> Pixels:
    """Blur the canvas as a lens does, and add a sensor's noise."""
    softness = float(np.hypot(SOFTNESS_PX, blur_px))
    pixels = cv2.GaussianBlur(cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB), (0, 0), softness)
    # One band of noise serves the whole picture, from a different start each time.
    noise = np.round(NOISE * random.standard_normal((2 * NOISE_ROWS, pixels.shape[1], 1)))
    noise = np.repeat(noise.astype(np.int8), 3, axis=2)
    for band in np.split(pixels, range(NOISE_ROWS, len(pixels), NOISE_ROWS)):
        start = random.integers(NOISE_ROWS)
        cv2.add(band, noise[start : start + len(band)], band, dtype=cv2.CV_8U)
    return pixels
