"""The simulated camera: a pinhole with one term of radial distortion."""

from dataclasses import dataclass

import numpy as np

from ripemap_simulator.orchard import Floats

# The focal length in picture widths, which gives a view about 61 degrees wide.
FOCAL_PER_WIDTH = 0.85


@dataclass(frozen=True)
class Camera:
    """The true pose and lens of a drone's camera as it takes one photo.

    `position` is in the orchard's frame, in metres. `size` is (width, height) in pixels, and `k1`
    is the first radial coefficient of Brown's distortion model.
    """

    drone: int
    time_s: float
    position: Floats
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
        """The unit vectors of the picture's right, its down and the line of sight, as rows."""
        heading, down = np.radians([self.heading_deg, self.down_deg])
        right = np.array([np.cos(heading), -np.sin(heading), 0])
        sight = np.array(
            [np.sin(heading) * np.cos(down), np.cos(heading) * np.cos(down), -np.sin(down)]
        )
        return np.array([right, np.cross(sight, right), sight])

    def project(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Project points (n, 3) into the photo, giving pixels, pixels per metre and depth.

        The depth is NaN for points that are far outside the view or within a metre of the camera.
        """
        local = (points - self.position) @ self.axes.T
        depth = np.maximum(local[:, 2], 1e-3)
        plane = local[:, :2] / depth[:, None]
        r2 = (plane**2).sum(axis=1)
        distortion = 1 + self.k1 * r2
        pixels = np.divide(self.size, 2) + self.focal_px * plane * distortion[:, None]
        return (
            pixels,
            self.focal_px * distortion / depth,
            np.where((r2 < 0.9) & (depth > 1), depth, np.nan),
        )

    def ground_under(self, pixels: Floats, slope: float) -> Floats:
        """Give the (x, y) on the ground that each pixel would show if there were no trees."""
        distorted = (pixels - np.divide(self.size, 2)) / self.focal_px
        plane = distorted
        # The distortion is undone by fixed-point iteration.
        for _ in range(12):
            plane = distorted / (1 + self.k1 * (plane**2).sum(axis=-1, keepdims=True))
        rays = plane @ self.axes[:2] + self.axes[2]
        upward = np.array([0, -slope, 1])
        distance = (self.position @ upward) / np.maximum(-rays @ upward, 0.02)
        return self.position[:2] + distance[..., None] * rays[..., :2]
