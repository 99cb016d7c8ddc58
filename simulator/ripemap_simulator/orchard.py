"""Generate the true orchard: its trees, leaves and fruit.

The orchard's frame is in metres: x across the rows, y along them, and z up from the ground at the
origin.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ripemap_simulator.scenario import Scenario

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
CLEAR_TRUNK_M = 0.4
LEAF_CLUMPS_PER_M2 = 17
FRUIT_PER_TREE = 55
# With textures, this share of the fruit hangs deep within the canopy.
HIDDEN_SHARE = 0.25
# The share of trees that bear no fruit.
BARE_SHARE = 0.03
FRUIT_RADIUS_M = 0.035
# Each block's name, its variety, and the ranges of colour of its unripe and its ripe fruit.
BLOCKS = (("A", "Gala", (0.0, 0.3), (0.62, 0.9)), ("B", "Red Delicious", (0.05, 0.42), (0.82, 1.0)))


@dataclass(frozen=True)
class Trees:
    """The trees, as arrays with an entry for each.

    `foot` is the (x, y, z) of the trunk at the ground. `row`, `position` in the row and `block`
    count from 0.
    """

    foot: Floats
    row: Indices
    position: Indices
    block: Indices
    height_m: Floats
    radius_m: Floats


@dataclass(frozen=True)
class Fruit:
    """The fruit, as arrays with an entry for each.

    `centre` is (x, y, z), `tree` indexes `Trees`, and `colour` runs from green at 0 to deep red at
    1.
    """

    centre: Floats
    tree: Indices
    radius_m: Floats
    ripe: NDArray[np.bool_]
    colour: Floats


@dataclass(frozen=True)
class Orchard:
    """Everything that can be seen. `leaves` holds the (x, y, z) of each clump of leaves."""

    trees: Trees
    fruit: Fruit
    leaves: Floats
    bearing_deg: float
    """The direction of the rows, clockwise from north."""


def plant(scenario: Scenario) -> Orchard:
    """Generate the scenario's orchard. The same seed gives the same orchard."""
    random = np.random.default_rng([scenario.seed, 1])
    row, position = np.indices((scenario.rows, scenario.trees_per_row)).reshape(2, -1)
    standing = (random.random(len(row)) >= scenario.gap_share) | (position == 0)
    row, position = row[standing], position[standing]
    count = len(row)
    xy = np.column_stack([row * scenario.row_spacing_m, position * scenario.tree_spacing_m])
    xy += random.normal(0, 0.03, xy.shape)
    vigour = random.uniform(0.88, 1.1, count)
    trees = Trees(
        foot=np.column_stack([xy, scenario.slope * xy[:, 1]]),
        row=row,
        position=position,
        block=row * len(BLOCKS) // max(scenario.rows, len(BLOCKS)),
        height_m=3.0 * vigour * random.uniform(0.96, 1.04, count),
        radius_m=min(0.52 * scenario.tree_spacing_m, 0.3 * scenario.row_spacing_m) * vigour,
    )
    surface_m2 = 5 * trees.radius_m * (trees.height_m - CLEAR_TRUNK_M)
    leaf_trees = np.repeat(np.arange(count), (LEAF_CLUMPS_PER_M2 * surface_m2).astype(int))
    textured = scenario.textures is not None
    leaves = _in_canopy(trees, leaf_trees, (0.3, 0.6) if textured else (0.15, 0.85), random)
    return Orchard(trees, _fruit(trees, textured, random), leaves, float(random.uniform(0, 180)))


def _fruit(trees: Trees, textured: bool, random: np.random.Generator) -> Fruit:
    """Hang fruit on the trees, with crop load and ripeness that vary in patches."""
    count = len(trees.foot)
    load = FRUIT_PER_TREE * np.exp(
        0.25 * _patches(trees.foot, random) + random.normal(0, 0.35, count)
    )
    tree = np.repeat(
        np.arange(count), np.where(random.random(count) < BARE_SHARE, 0, load).astype(int)
    )
    ripe_share = 1 / (1 + np.exp(-5 * _patches(trees.foot, random) - random.normal(0, 0.5, count)))
    ripe = random.random(len(tree)) < ripe_share[tree]
    low, high = np.array([block[2:] for block in BLOCKS])[trees.block[tree], ripe.astype(int)].T
    if textured:
        # Real pictures bring their own leaves in front, so fruit is on the outside or deep within.
        outside, within = (
            _in_canopy(trees, tree, depths, random) for depths in ((0.9, 1), (0, 0.1))
        )
        centre = np.where(random.random((len(tree), 1)) < HIDDEN_SHARE, within, outside)
    else:
        centre = _in_canopy(trees, tree, (0.5, 1.0), random)
    return Fruit(
        centre=centre,
        tree=tree,
        radius_m=FRUIT_RADIUS_M * random.uniform(0.88, 1.12, len(tree)),
        ripe=ripe,
        colour=random.uniform(low, high),
    )


def _patches(positions: Floats, random: np.random.Generator) -> Floats:
    """Sample a smooth random field of mean 0 and deviation 1, in patches of some ten metres."""
    waves = np.cos(positions[:, :2] @ random.normal(0, 0.15, (2, 6)) + random.uniform(0, 7, 6))
    field = waves.sum(axis=1)
    return (field - field.mean()) / (field.std() + 1e-9)


def _in_canopy(
    trees: Trees, tree: Indices, depths: tuple[float, float], random: np.random.Generator
) -> Floats:
    """Draw a random point in the canopy of each of `tree`.

    A canopy is a spindle, widest about a third of the way up. `depths` bounds the distance from its
    axis, in shares of its radius.
    """
    up = random.beta(1.35, 1.6, len(tree))
    profile = np.sqrt(up) * (1 - up) ** 0.75 / 0.43
    reach = (
        trees.radius_m[tree]
        * profile
        * np.sqrt(random.uniform(depths[0] ** 2, depths[1] ** 2, len(tree)))
    )
    turn = random.uniform(0, 2 * np.pi, len(tree))
    height = CLEAR_TRUNK_M + up * (trees.height_m[tree] - CLEAR_TRUNK_M)
    return trees.foot[tree] + np.column_stack([reach * np.cos(turn), reach * np.sin(turn), height])
