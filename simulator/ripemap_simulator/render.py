"""Render photos of the orchard by the painter's algorithm, and note which fruit shows in them."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ripemap_simulator.camera import Camera
from ripemap_simulator.cut_out_sprites import LabelledPictures, cut_out_sprites
from ripemap_simulator.drawn_sprites import draw_sprites
from ripemap_simulator.ground import Ground
from ripemap_simulator.orchard import Floats, Indices, plant
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.sprites import LEAF_CLUMP_M, Sprite, SpriteSet

TRUNK_M, TRUNK_COLOUR = 0.06, (84, 70, 56, 0)
LEAF, FRUIT, TRUNK = range(3)
MOST_LEAF_SPRITES = 150


class FruitInView(NamedTuple):
    """The fruit that shows in a photo: its indices, and its centres and radii in pixels."""

    fruit: Indices
    pixels: Floats
    radius_px: Floats
    shown: Floats
    """The share of each fruit's disc that nothing else in the scene covers."""


class Scene:
    """A scenario's orchard, with a sprite for each clump of leaves and each fruit."""

    def __init__(self, scenario: Scenario, textures: Iterable[LabelledPictures] = ()) -> None:
        """Plant the orchard, and make its sprites.

        If `scenario.textures` names a folder, `textures` must be the data sets in it, which the
        caller reads. Otherwise the sprites are drawn.
        """
        random = np.random.default_rng([scenario.seed, 5])
        self.orchard = orchard = plant(scenario)
        self._blur_px = scenario.blur_px
        self._ground = Ground(scenario, orchard)
        fruit, trees = orchard.fruit, orchard.trees
        self._sprites: SpriteSet = (
            cut_out_sprites(scenario.textures, textures, fruit, random)
            if scenario.textures
            else draw_sprites(fruit, random)
        )
        clumps = random.permutation(len(self._sprites.leaves))[:MOST_LEAF_SPRITES]
        counts = len(orchard.leaves), len(fruit.tree), len(trees.row)
        self._kind = np.repeat([LEAF, FRUIT, TRUNK], counts)
        self._number = np.concatenate([np.arange(count) for count in counts])
        self._position = np.concatenate([orchard.leaves, fruit.centre, trees.foot])
        self._sprite_index = np.concatenate(
            [random.choice(clumps, counts[0]), self._sprites.sprite_of_fruit, trees.row]
        )
        fruit_widths = 2 * fruit.radius_m * self._sprites.fruit_margin
        self._width_m = np.concatenate(
            [np.full(counts[0], LEAF_CLUMP_M), fruit_widths, np.full(counts[2], TRUNK_M)]
        )

    def photograph(self, camera: Camera) -> tuple[Sprite, FruitInView]:
        """Paint what the camera sees, and give the RGB pixels and the fruit in them."""
        # The fourth channel says which fruit, if any, owns each pixel.
        canvas = self._ground.view(camera)
        pixels, px_per_m, depth = camera.project(self._position)
        width_px = self._width_m * px_per_m
        margin = np.where(self._kind == TRUNK, 3 * px_per_m, width_px)[:, None]
        near = np.isfinite(depth) & ((pixels > -margin) & (pixels < camera.size + margin)).all(
            axis=1
        )
        order = np.flatnonzero(near)[np.argsort(-depth[near], kind="stable")]
        tops = camera.project(
            self.orchard.trees.foot + np.outer(self.orchard.trees.height_m, (0, 0, 0.8))
        )[0]
        # Leaves come in fewer sizes, so that more of them share one scaled sprite.
        widths = np.where(
            self._kind == LEAF,
            1.08 ** np.round(np.log(np.abs(width_px) + 1) / np.log(1.08)),
            width_px,
        )
        columns = (
            self._kind,
            self._number,
            self._sprite_index,
            np.maximum(np.round(widths), 1).astype(int),
            pixels,
        )
        scaled: dict[tuple[int, int, int], tuple[Sprite, Sprite]] = {}
        for kind, number, sprite_index, width, (x, y) in zip(
            *(c[order].tolist() for c in columns), strict=True
        ):
            if kind == TRUNK:
                cv2.line(
                    canvas, (int(x), int(y)), tops[number].astype(int).tolist(), TRUNK_COLOUR, width
                )
                continue
            if (kind, sprite_index, width) not in scaled:
                sprites = self._sprites.leaves if kind == LEAF else self._sprites.fruit
                scaled[kind, sprite_index, width] = _scaled(sprites[sprite_index], width)
            sprite, mask = scaled[kind, sprite_index, width]
            if kind == FRUIT:
                sprite[..., 3] = _fruit_mark(number)
            _paste(canvas, sprite, mask, round(x - width / 2), round(y - width / 2))
        seen = order[self._kind[order] == FRUIT]
        fruit = self._number[seen]
        in_view = _fruit_in_view(
            canvas, fruit, pixels[seen], self.orchard.fruit.radius_m[fruit] * px_per_m[seen]
        )
        softness = float(np.hypot(0.6, self._blur_px))
        return cv2.GaussianBlur(cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB), (0, 0), softness), in_view


def _fruit_mark(fruit: "int | Indices") -> "int | Indices":
    """Give the value, 1 to 255, by which the canvas's fourth channel knows a fruit."""
    return 1 + fruit % 255


def _scaled(sprite: Sprite, width: int) -> tuple[Sprite, Sprite]:
    """Resize a sprite, and give it with its mask."""
    method = cv2.INTER_AREA if width < len(sprite) else cv2.INTER_CUBIC
    small = cv2.resize(sprite, (width, width), interpolation=method)
    mask = (small[..., 3] > 127).astype(np.uint8)
    small[..., 3] = 0
    return small, mask


def _paste(canvas: Sprite, sprite: Sprite, mask: Sprite, left: int, top: int) -> None:
    height, width = canvas.shape[:2]
    x0, y0 = max(left, 0), max(top, 0)
    x1, y1 = min(left + len(mask), width), min(top + len(mask), height)
    if x0 < x1 and y0 < y1:
        part = slice(y0 - top, y1 - top), slice(x0 - left, x1 - left)
        cv2.copyTo(sprite[part], mask[part], canvas[y0:y1, x0:x1])


def _fruit_in_view(
    canvas: Sprite, fruit: Indices, pixels: Floats, radius_px: Floats
) -> FruitInView:
    """Measure how much of each fruit is left uncovered, by sampling the canvas over its disc."""
    grid = np.dstack(np.meshgrid(*[np.linspace(-0.9, 0.9, 8)] * 2)).reshape(-1, 2)
    samples = pixels[:, None] + radius_px[:, None, None] * grid[(grid**2).sum(axis=1) < 0.9]
    size = np.array(canvas.shape[1::-1])
    inside = ((samples >= 0) & (samples < size)).all(axis=2)
    x, y = np.moveaxis(np.clip(samples, 0, size - 1).astype(int), 2, 0)
    shown = (inside & (canvas[y, x, 3] == np.asarray(_fruit_mark(fruit))[:, None])).mean(axis=1)
    some = shown > 0
    return FruitInView(fruit[some], pixels[some], radius_px[some], shown[some])
