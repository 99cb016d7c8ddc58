"""The simulated camera."""

from dataclasses import dataclass

import numpy as np

from ripemap_simulator.orchard import Floats

FOCAL_PER_WIDTH = 0.85


@dataclass(frozen=True)
class Camera:
    drone: int
    time_s: float
    place: Floats
    heading_deg: float
    """Clockwise from the direction of the rows."""
    down_deg: float
    size: tuple[int, int]
    k1: float

    @property
    def focal_px(self) -> float:
        return FOCAL_PER_WIDTH * self.size[0]

    @property
    def axes(self) -> Floats:
        """Rows: the picture's right, its down, and the line of sight."""
        heading, down = np.radians([self.heading_deg, self.down_deg])
        right = np.array([np.cos(heading), -np.sin(heading), 0])
        sight = np.array(
            [np.sin(heading) * np.cos(down), np.cos(heading) * np.cos(down), -np.sin(down)]
        )
        return np.array([right, np.cross(sight, right), sight])

    def project(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Pixels, pixels per metre and depth. Points far outside the view get a NaN depth."""
        local = (points - self.place) @ self.axes.T
        depth = np.maximum(local[:, 2], 1e-3)
        plane = local[:, :2] / depth[:, None]
        r2 = (plane**2).sum(axis=1)
        squeeze = 1 + self.k1 * r2
        pixels = np.divide(self.size, 2) + self.focal_px * plane * squeeze[:, None]
        return (
            pixels,
            self.focal_px * squeeze / depth,
            np.where((r2 < 0.9) & (depth > 1), depth, np.nan),
        )

    def ground_under(self, pixels: Floats, slope: float) -> Floats:
        """The (x, y) that each pixel would show if there were no trees."""
        seen = (pixels - np.divide(self.size, 2)) / self.focal_px
        plane = seen
        for _ in range(12):
            plane = seen / (1 + self.k1 * (plane**2).sum(axis=-1, keepdims=True))
        rays = plane @ self.axes[:2] + self.axes[2]
        upward = np.array([0, -slope, 1])
        distance = (self.place @ upward) / np.maximum(-rays @ upward, 0.02)
        return self.place[:2] + distance[..., None] * rays[..., :2]
