"""Grow the branches of each form of tree: spindle, fruit wall, round tree and V-trellis.

A branch is a quadratic Bézier curve, given as three points that are measured from the trunk's foot.
The first two branches of every tree are its leaders, which are the same unless it is a V.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ripemap_simulator.arrays import Floats
from ripemap_simulator.scenario import Form, Scenario

LEADERS = 2
UP = np.array([0.0, 0.0, 1.0])
LOWEST_BRANCH_M = 0.7
# The tangent of the angle at which each arm of a V leans from the vertical.
V_LEAN = 0.36


def _spindle(scenario: Scenario, count: int, random: np.random.Generator) -> Floats:
    """Grow a cone of branches around one leader."""
    radius = min(0.62 * scenario.tree_spacing_m, 0.3 * scenario.row_spacing_m)
    up, turn = _spiral(count, random)
    reach = radius * (1 - 0.68 * up) * random.uniform(0.65, 1.1, count)
    tops = np.array([[0, 0, 3.0]] * LEADERS)
    return _on_leaders(tops, up, reach * np.cos(turn), reach * np.sin(turn), random)


def _wall(scenario: Scenario, count: int, random: np.random.Generator) -> Floats:
    """Grow a hedge under a metre thick, whose longest branches reach into the next trees."""
    up, turn = _spiral(count, random)
    reach = (1 - 0.25 * up) * random.uniform(0.6, 1.15, count)
    along = 0.68 * scenario.tree_spacing_m * reach * np.sin(turn)
    tops = np.array([[0, 0, 3.2]] * LEADERS)
    return _on_leaders(tops, up, 0.42 * reach * np.cos(turn), along, random)


def _v_trellis(scenario: Scenario, count: int, random: np.random.Generator) -> Floats:
    """Grow two thin walls that lean out over the alleys."""
    up, turn = _spiral(count, random)
    reach = random.uniform(0.6, 1.1, count)
    along = 0.66 * scenario.tree_spacing_m * reach * np.sin(turn)
    lean = min(3.0 * V_LEAN, 0.34 * scenario.row_spacing_m)
    tops = np.array([[-lean, 0, 3.0], [lean, 0, 3.0]])
    return _on_leaders(tops, up, 0.2 * reach * np.cos(turn), along, random)


def _round(scenario: Scenario, count: int, random: np.random.Generator) -> Floats:
    """Grow a dome of limbs from a short trunk."""
    radius = min(1.95, 0.48 * scenario.tree_spacing_m, 0.42 * scenario.row_spacing_m)
    up, turn = _spiral(count, random)
    rise = 1.5 * up - 0.5
    out = radius * np.sqrt(1 - rise**2)
    tips = np.column_stack([out * np.cos(turn), out * np.sin(turn), 1.7 * rise])
    tips = tips * random.uniform(0.75, 1.05, (count, 1)) + 1.9 * UP
    starts = np.outer(0.8 + 1.1 * up, UP)
    limbs = np.stack([starts, (starts + tips) / 2 + 0.45 * UP, tips], axis=1)
    return np.concatenate([_leaders(np.array([2.2 * UP] * LEADERS)), limbs])


def _spiral(count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Place branches as buds grow: give how far up each is, from 0 to 1, and its direction."""
    order = np.arange(count)
    turn = 2.4 * order + random.uniform(0, 2 * np.pi) + random.normal(0, 0.5, count)
    return (order + random.random(count)) / count, turn


def _leaders(tops: Floats) -> Floats:
    return np.stack([0 * tops, tops / 2, tops], axis=1)


def _on_leaders(
    tops: Floats, up: Floats, across: Floats, along: Floats, random: np.random.Generator
) -> Floats:
    """Give leaders that end at `tops`, and arched branches that leave each of them in turn."""
    tops = tops + np.append(random.normal(0, 0.05, 2), 0)
    lowest = LOWEST_BRANCH_M / tops[0, 2]
    starts = tops[np.arange(len(up)) % LEADERS] * (lowest + (1 - lowest) * up)[:, None]
    length = np.hypot(across, along)
    spans = np.column_stack([across, along, length * random.normal(0.3 * up - 0.1, 0.2)])
    middles = starts + spans / 2 + np.outer(0.2 * length, UP)
    return np.concatenate([_leaders(tops), np.stack([starts, middles, starts + spans], axis=1)])


class Habit(NamedTuple):
    """How the trees of one form grow."""

    grow: Callable[[Scenario, int, np.random.Generator], Floats]
    branches: int
    fruit: int
    """The usual crop of a tree."""
    leaves_per_m: float
    """For each metre of branch."""
    shoot_m: float
    """How far shoots and spurs stand out from their branch."""
    bare_share: float
    """The share of each branch, from the trunk, that has few leaves and no fruit."""
    trunk_radius_m: float
    has_posts: bool = True


HABITS: dict[Form, Habit] = {
    "spindle": Habit(_spindle, 30, 80, 150, 0.17, 0.15, 0.03),
    "wall": Habit(_wall, 36, 110, 135, 0.17, 0.1, 0.03),
    "v_trellis": Habit(_v_trellis, 48, 130, 150, 0.16, 0.05, 0.025),
    "round": Habit(_round, 110, 600, 62, 0.3, 0.55, 0.1, has_posts=False),
}


def point_on(branches: Floats, share: Floats) -> Floats:
    """Give the point that is `share` (n) of the way along each of `branches` (n, 3, 3)."""
    weights = np.stack([(1 - share) ** 2, 2 * share * (1 - share), share**2], axis=-1)
    return np.einsum("nk,nkd->nd", weights, branches)


def flex_at(branch: np.ndarray, share: Floats) -> Floats:
    """Give how far the wind moves a point on a branch, as a share of how far it moves a tip."""
    return np.where(branch < LEADERS, 0.4 * share**2, 0.3 + 0.7 * share)
