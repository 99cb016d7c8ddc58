"""The shape of the ground: a slope, with hills rolling over it."""

import numpy as np

from ripemap_simulator.arrays import Floats
from ripemap_simulator.scenario import Scenario

HILL_WAVELENGTHS_M = np.array([85.0, 55.0, 34.0])
HILL_SHARES = np.array([0.75, 0.4, 0.15])
# A ray that never meets the ground is taken to end at this depth.
FARTHEST_M = 1000.0


class Terrain:
    """The height of the ground in the orchard's frame, which is 0 at the origin."""

    def __init__(self, scenario: Scenario) -> None:
        random = np.random.default_rng([scenario.seed, 6])
        turns, self._phases = random.uniform(0, 2 * np.pi, (2, len(HILL_SHARES)))
        self._waves = 2 * np.pi / HILL_WAVELENGTHS_M * np.array([np.cos(turns), np.sin(turns)])
        self._amplitudes = scenario.hills_m * HILL_SHARES
        self._slope = np.array([scenario.cross_slope, scenario.slope])

    def height(self, points: Floats) -> Floats:
        """Give the ground's height at each of `points` (..., 2 or 3)."""
        xy = points[..., :2]
        hills = np.sin(xy @ self._waves + self._phases) - np.sin(self._phases)
        return xy @ self._slope + hills @ self._amplitudes

    def on_ground(self, points: Floats) -> Floats:
        """Give the (x, y, z) of the ground under each of `points` (..., 2 or 3)."""
        return np.concatenate([points[..., :2], self.height(points)[..., None]], axis=-1)

    def meet(self, origin: Floats, rays: Floats) -> Floats:
        """Give the multiple of each of `rays` (..., 3) at which it first meets the ground."""
        # No step is longer than the steepest ground allows, so none can pass through a hill.
        steepest = self._amplitudes @ np.linalg.norm(self._waves, axis=0)
        closing = rays[..., :2] @ self._slope - rays[..., 2]
        closing = np.maximum(closing + steepest * np.linalg.norm(rays[..., :2], axis=-1), 1e-6)
        reach = np.zeros(rays.shape[:-1])
        for _ in range(60):
            points = origin + reach[..., None] * rays
            before = reach
            reach = np.minimum(reach + (points[..., 2] - self.height(points)) / closing, FARTHEST_M)
            if np.abs(reach - before).max() < 1e-3:
                break
        return reach
