"""The simulated camera: a pinhole with one term of radial distortion."""

from dataclasses import dataclass

import numpy as np

from ripemap_simulator.arrays import Flags, Floats

# The width of a 4:3 sensor that has the diagonal of 35 mm film.
SENSOR_WIDTH_MM = 34.6
# The lens model folds back on itself far from the axis, so it ends at this squared tangent.
WIDEST_R2 = 1.6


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
    focal_px: float
    take_off: int = 0
    """How many times this drone has landed before."""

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
            np.where((r2 < WIDEST_R2) & (depth > 1), depth, np.nan),
        )

    def rays(self, pixels: Floats) -> Floats:
        """Give the ray (..., 3) through each of `pixels` (..., 2), of a length that has depth 1."""
        distorted = (pixels - np.divide(self.size, 2)) / self.focal_px
        plane = distorted
        # The distortion is undone by fixed-point iteration.
        for _ in range(12):
            r2 = np.minimum((plane**2).sum(axis=-1, keepdims=True), WIDEST_R2)
            plane = distorted / (1 + self.k1 * r2)
        return plane @ self.axes[:2] + self.axes[2]

    def may_see(self, centres: Floats, radius_m: Floats | float) -> Flags:
        """Say which spheres may reach into the view."""
        corner = self.rays(np.array(self.size, float)) @ self.axes[:2].T
        # A pincushion lens sees further at the middle of an edge than at a corner.
        corner = np.maximum(corner, np.divide(self.size, 2 * self.focal_px))
        local = (centres - self.position) @ self.axes.T
        outside = (np.abs(local[:, :2]) - corner * local[:, 2:]) / np.hypot(1, corner)
        return outside.max(axis=1) < radius_m
