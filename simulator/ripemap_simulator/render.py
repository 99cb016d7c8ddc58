"""Paint what a shot sees, from back to front, and note which fruit shows."""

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
    fruit: Indices
    pixels: Floats
    radius_px: Floats
    shown: Floats
    """The share of each fruit's disc that nothing else in the scene covers."""


class Scene:
    def __init__(self, scenario: Scenario, textures: Iterable[LabelledPictures] = ()) -> None:
        random = np.random.default_rng([scenario.seed, 5])
        self.orchard = orchard = plant(scenario)
        self._blur_px = scenario.blur_px
        self._ground = Ground(scenario, orchard)
        fruit, trees = orchard.fruit, orchard.trees
        self._wardrobe: SpriteSet = (
            cut_out_sprites(scenario.textures, textures, fruit, random)
            if scenario.textures
            else draw_sprites(fruit, random)
        )
        clumps = random.permutation(len(self._wardrobe.leaves))[:MOST_LEAF_SPRITES]
        counts = len(orchard.leaves), len(fruit.tree), len(trees.row)
        self._kind = np.repeat([LEAF, FRUIT, TRUNK], counts)
        self._number = np.concatenate([np.arange(count) for count in counts])
        self._place = np.concatenate([orchard.leaves, fruit.centre, trees.foot])
        self._worn = np.concatenate(
            [random.choice(clumps, counts[0]), self._wardrobe.worn_by_fruit, trees.row]
        )
        fruit_widths = 2 * fruit.radius_m * self._wardrobe.fruit_margin
        self._width_m = np.concatenate(
            [np.full(counts[0], LEAF_CLUMP_M), fruit_widths, np.full(counts[2], TRUNK_M)]
        )

    def photograph(self, shot: Camera) -> tuple[Sprite, FruitInView]:
        # The fourth channel says which fruit, if any, owns each pixel.
        canvas = self._ground.view(shot)
        pixels, px_per_m, depth = shot.project(self._place)
        width_px = self._width_m * px_per_m
        margin = np.where(self._kind == TRUNK, 3 * px_per_m, width_px)[:, None]
        near = np.isfinite(depth) & ((pixels > -margin) & (pixels < shot.size + margin)).all(axis=1)
        order = np.flatnonzero(near)[np.argsort(-depth[near], kind="stable")]
        tops = shot.project(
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
            self._worn,
            np.maximum(np.round(widths), 1).astype(int),
            pixels,
        )
        scaled: dict[tuple[int, int, int], tuple[Sprite, Sprite]] = {}
        for kind, number, worn, width, (x, y) in zip(
            *(c[order].tolist() for c in columns), strict=True
        ):
            if kind == TRUNK:
                cv2.line(
                    canvas, (int(x), int(y)), tops[number].astype(int).tolist(), TRUNK_COLOUR, width
                )
                continue
            if (kind, worn, width) not in scaled:
                sprites = self._wardrobe.leaves if kind == LEAF else self._wardrobe.fruit
                scaled[kind, worn, width] = _scaled(sprites[worn], width)
            sprite, mask = scaled[kind, worn, width]
            if kind == FRUIT:
                sprite[..., 3] = _mark(number)
            _paste(canvas, sprite, mask, round(x - width / 2), round(y - width / 2))
        seen = order[self._kind[order] == FRUIT]
        fruit = self._number[seen]
        sightings = _sightings(
            canvas, fruit, pixels[seen], self.orchard.fruit.radius_m[fruit] * px_per_m[seen]
        )
        softness = float(np.hypot(0.6, self._blur_px))
        return cv2.GaussianBlur(
            cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB), (0, 0), softness
        ), sightings


def _mark(fruit: "int | Indices") -> "int | Indices":
    return 1 + fruit % 255


def _scaled(sprite: Sprite, width: int) -> tuple[Sprite, Sprite]:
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


def _sightings(canvas: Sprite, fruit: Indices, pixels: Floats, radius_px: Floats) -> FruitInView:
    grid = np.dstack(np.meshgrid(*[np.linspace(-0.9, 0.9, 8)] * 2)).reshape(-1, 2)
    samples = pixels[:, None] + radius_px[:, None, None] * grid[(grid**2).sum(axis=1) < 0.9]
    size = np.array(canvas.shape[1::-1])
    inside = ((samples >= 0) & (samples < size)).all(axis=2)
    x, y = np.moveaxis(np.clip(samples, 0, size - 1).astype(int), 2, 0)
    shown = (inside & (canvas[y, x, 3] == np.asarray(_mark(fruit))[:, None])).mean(axis=1)
    some = shown > 0
    return FruitInView(fruit[some], pixels[some], radius_px[some], shown[some])
