"""Plant the trees.

The orchard's frame is in metres: x across the rows, y along them, and z up from the ground at the
origin.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ripemap_simulator.arrays import Floats, Indices
from ripemap_simulator.forms import HABITS
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.terrain import Terrain


class Block(NamedTuple):
    """A block of one variety, with the ranges of colour of its green and of its fully red fruit."""

    name: str
    variety: str
    green: tuple[float, float]
    red: tuple[float, float]


BLOCKS = (
    Block("A", "Gala", (0.0, 0.22), (0.68, 0.92)),
    Block("B", "Red Delicious", (0.03, 0.3), (0.84, 1.0)),
)


@dataclass(frozen=True)
class Trees:
    """The trees, as arrays with an entry for each.

    `foot` is the (x, y, z) of the trunk at the ground. `row`, `position` in the row and `block`
    count from 0. `branches` is (trees, branches, 3, 3), as `forms` describes.
    """

    foot: Floats
    row: Indices
    position: Indices
    block: Indices
    branches: Floats

    @property
    def height_m(self) -> Floats:
        return self.branches[:, :, 2, 2].max(axis=1)

    @property
    def radius_m(self) -> Floats:
        return np.linalg.norm(self.branches[:, :, 2, :2], axis=2).max(axis=1)


def plant_trees(scenario: Scenario, terrain: Terrain) -> Trees:
    """Lay out the rows, leave the gaps, and grow each tree."""
    random = np.random.default_rng([scenario.seed, 1])
    row, position = np.indices((scenario.rows, scenario.trees_per_row)).reshape(2, -1)
    standing = (random.random(len(row)) >= scenario.gap_share) | (position == 0)
    row, position = row[standing], position[standing]
    xy = np.column_stack([row * scenario.row_spacing_m, position * scenario.tree_spacing_m])
    xy += random.normal(0, 0.03, xy.shape)
    habit = HABITS[scenario.form]
    vigours = random.uniform(0.88, 1.1, len(row))
    return Trees(
        foot=terrain.on_ground(xy),
        row=row,
        position=position,
        block=row * len(BLOCKS) // max(scenario.rows, len(BLOCKS)),
        branches=np.array([v * habit.grow(scenario, habit.branches, random) for v in vigours]),
    )
