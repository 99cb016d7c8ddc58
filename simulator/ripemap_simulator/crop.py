"""Hang the fruit, and follow it through the season as it grows, colours, falls and is picked.

No random number depends on the date, so one seed gives the same fruit in the same places all
season. Days are counted from mid-harvest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from ripemap_simulator.arrays import Flags, Floats, Indices
from ripemap_simulator.forms import HABITS, LEADERS, flex_at, point_on
from ripemap_simulator.scenario import MID_HARVEST, Scenario
from ripemap_simulator.terrain import Terrain
from ripemap_simulator.trees import BLOCKS, Trees

# The share of trees that bear no fruit.
BARE_SHARE = 0.02
# The standard deviation of the day on which fruit turns ripe, between trees and within one.
TREE_SPREAD_DAYS, FRUIT_SPREAD_DAYS = 9.0, 5.0
# The time constant of a fruit's change of colour.
TURNING_DAYS = 1.8
BLOOM_DAY, GROWTH_DAYS = -150, 75
FIRST_FALL_DAY = -60
# Pickers come on these days, and find this share of the ripe fruit each time.
PICKING_DAYS, PICKED_SHARE = np.arange(7, 71, 7), 0.85
# Fruit hangs in clusters of this many, on average.
CLUSTER_SIZE = 1.5


@dataclass(frozen=True)
class Fruit:
    """The fruit on the trees and on the ground, as arrays with an entry for each, tree by tree.

    `id` stays the same through the season. `centre` is (x, y, z) in still air, `tree` indexes
    `Trees`, and `colour` runs from green at 0 to deep red at 1. `branch` and `flex` say how the
    wind moves it.
    """

    id: Indices
    centre: Floats
    tree: Indices
    radius_m: Floats
    ripe: Flags
    colour: Floats
    fallen: Flags
    branch: Indices
    flex: Floats


def grow_fruit(scenario: Scenario, trees: Trees, terrain: Terrain) -> Fruit:
    """Give the fruit that is in the orchard on the scenario's date."""
    random = np.random.default_rng([scenario.seed, 7])
    day = (scenario.date - MID_HARVEST.replace(year=scenario.date.year)).days
    tree = np.repeat(np.arange(len(trees.foot)), _loads(scenario, trees, random))
    count = len(tree)
    centre, branch, flex = _hang(scenario, trees, tree, random)

    size = 1 + random.normal(0, 0.04, len(trees.foot))[tree] + random.normal(0, 0.06, count)
    growth = np.expm1(min(BLOOM_DAY - day, 0) / GROWTH_DAYS) / np.expm1(BLOOM_DAY / GROWTH_DAYS)
    radius_m = scenario.fruit_mm / 2000 * size * growth

    ripe_day = TREE_SPREAD_DAYS * _patches(trees.foot, 0.35, random)[tree]
    ripe_day += random.normal(0, FRUIT_SPREAD_DAYS, count)
    ranges = np.array([(block.green, block.red) for block in BLOCKS])[trees.block[tree]]
    green, red = random.uniform(ranges[..., 0], ranges[..., 1]).T

    # Fruit falls at a steady rate, which reaches the scenario's share at mid-harvest.
    fall_day = FIRST_FALL_DAY * (1 - random.random(count) / max(scenario.fallen_share, 1e-9))
    visit = np.searchsorted(PICKING_DAYS, ripe_day) + random.geometric(PICKED_SHARE, count) - 1
    pick_day = PICKING_DAYS[np.minimum(visit, len(PICKING_DAYS) - 1)]
    fallen = fall_day <= np.minimum(day, pick_day)
    resting = terrain.on_ground(centre[:, :2] + random.normal(0, 0.22, (count, 2)))
    resting[:, 2] += radius_m * random.uniform(0.3, 0.9, count)

    here = np.flatnonzero((fallen | (day < pick_day)) & (growth > 0))
    return Fruit(
        id=here,
        centre=np.where(fallen[:, None], resting, centre)[here],
        tree=tree[here],
        radius_m=radius_m[here],
        ripe=(day >= ripe_day)[here],
        colour=(green + (red - green) * expit((day - ripe_day) / TURNING_DAYS))[here],
        fallen=fallen[here],
        branch=branch[here],
        flex=np.where(fallen, 0, flex)[here],
    )


def _loads(scenario: Scenario, trees: Trees, random: np.random.Generator) -> Indices:
    """Draw how many fruit each tree sets, including those that will fall."""
    load = np.exp(0.42 * np.clip(_patches(trees.foot, 1.5, random), -2.5, 1.8))
    load[random.random(len(load)) < BARE_SHARE] = 0
    mean = (scenario.fruit_per_tree or HABITS[scenario.form].fruit) / (1 - scenario.fallen_share)
    return np.round(load * mean / max(load.mean(), 1e-9)).astype(np.intp)


def _hang(
    scenario: Scenario, trees: Trees, tree: Indices, random: np.random.Generator
) -> tuple[Floats, Indices, Floats]:
    """Hang a fruit on each of `tree`, and give its centre, its branch and its flex."""
    habit, count = HABITS[scenario.form], len(tree)
    starts_cluster = (random.random(count) < 1 / CLUSTER_SIZE) | (np.diff(tree, prepend=-1) != 0)
    first = np.maximum.accumulate(np.where(starts_cluster, np.arange(count), 0))
    branch = random.integers(LEADERS, LEADERS + habit.branches, count)[first]
    share = random.uniform(habit.bare_share, 1, count)[first]
    spur = random.normal((0, 0, -0.06), 0.3 * habit.shoot_m, (count, 3))[first]
    # The fruit of a cluster touch, on a spiral that leads down from its spur.
    place = np.arange(count) - first
    turn = random.uniform(0, 2 * np.pi, count)[first] + 2.1 * place
    spiral = np.column_stack([0.58 * np.cos(turn), 0.58 * np.sin(turn), -0.3 * place])
    offset = point_on(trees.branches[tree, branch], share) + spur + spiral * scenario.fruit_mm / 1e3
    offset[:, 2] = np.maximum(offset[:, 2], 0.35)
    return trees.foot[tree] + offset, branch, flex_at(branch, share)


def _patches(positions: Floats, noise: float, random: np.random.Generator) -> Floats:
    """Sample a random field with patches of some ten metres, plus `noise` from tree to tree.

    The values are ranked and made standard normal, so that a small orchard has the whole range too.
    """
    waves = np.cos(positions[:, :2] @ random.normal(0, 0.2, (2, 6)) + random.uniform(0, 7, 6))
    field = waves.sum(axis=1)
    field += random.normal(0, noise * field.std(), len(field))
    return ndtri((np.argsort(np.argsort(field)) + 0.5) / len(field))
