"""Generate the true orchard: its ground, trees and fruit."""

from dataclasses import dataclass

import numpy as np

from ripemap_simulator.crop import Fruit, grow_fruit
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.terrain import Terrain
from ripemap_simulator.trees import Trees, plant_trees


@dataclass(frozen=True)
class Orchard:
    """What is true of an orchard on one date."""

    terrain: Terrain
    trees: Trees
    fruit: Fruit
    bearing_deg: float
    """The direction of the rows, clockwise from north."""


def plant(scenario: Scenario) -> Orchard:
    """Generate the scenario's orchard. The same seed gives the same orchard."""
    terrain = Terrain(scenario)
    trees = plant_trees(scenario, terrain)
    bearing_deg = scenario.bearing_deg
    if bearing_deg is None:
        bearing_deg = float(np.random.default_rng([scenario.seed, 8]).uniform(0, 180))
    return Orchard(terrain, trees, grow_fruit(scenario, trees, terrain), bearing_deg)
