"""Model a pinhole camera with Brown-Conrady distortion: pixels to rays, and points to pixels.

World axes are east, north and up, in metres. Camera axes are right, down and forward. Pixels are
(x, y) from the top left corner of the upright picture. A point's depth is its distance along the
optical axis. The standard deviations that are assumed for tags are judgements.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ripemap_atlas.geometry.arrays import Flags, Floats
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.terrain import LEVEL, Ground, Plane, Terrain
from ripemap_atlas.records import Correction
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M
from ripemap_schemas.photo import ORDINARY_GPS_SIGMA_M, Lens, PhotoTags, Pose

# The sine of the flattest ray that is followed to the ground. Flatter than this, a degree of pitch
# moves the ground point by a third of its distance.
LEAST_DEPRESSION = np.sin(np.radians(3))
# How far outside the range of the map's heights a take-off point may lie.
TAKE_OFF_SLACK_M = 3.0
UNAIMED_SIGMA_M = 50.0
UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-7)
LEVEL_FACING_NORTH = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


@dataclass(frozen=True)
class Camera:
    """One photo's pose and lens, in a local frame, with the terrain under it."""

    position: Floats
    """(3,), in world axes."""
    rotation: Floats
    """(3, 3), from camera axes to world axes. Its last column is the optical axis."""
    lens: Lens
    size: tuple[int, int]
    """Width and height in pixels."""
    sigma_m: float
    sigma_deg: float
    """With `sigma_m`, the standard deviations of the attitude and of the position."""
    terrain: Ground = LEVEL

    def corrected(self, correction: Correction) -> "Camera":
        """Give the camera with alignment's correction applied."""
        position, terrain = self.position + correction.shift_m, self.terrain
        if measured := correction.measured:
            terrain = Plane(position - (0, 0, measured.height_m), np.array(measured.slope))
        return replace(
            self,
            position=position,
            terrain=terrain,
            lens=correction.lens or self.lens,
            rotation=cv2.Rodrigues(np.array(correction.turn))[0] @ self.rotation,
            sigma_m=correction.sigma_m,
            sigma_deg=correction.sigma_deg,
        )

    @cached_property
    def ground_m(self) -> float:
        """The level of the ground straight under the camera."""
        return float(self.terrain.height(self.position[None, :2])[0])

    @property
    def height_m(self) -> float:
        """The camera's height above the ground straight under it."""
        return float(self.position[2]) - self.ground_m

    @cached_property
    def range_m(self) -> float:
        """The rough distance to the ground in the middle of the picture."""
        slope = self.terrain.heights_and_slopes(self.position[None, :2])[1][0]
        axis = self.rotation[:, 2]
        return max(self.height_m, 1.0) / max(float(slope @ axis[:2] - axis[2]), 0.3)

    @property
    def aim(self) -> Floats:
        """The (3,) point at about the ground in the middle of the picture."""
        return self.position + self.range_m * self.rotation[:, 2]

    @property
    def width_m(self) -> float:
        """The rough length of ground that the picture's longer side takes in."""
        return self.range_m * max(self.size) / self.lens.focal_x

    @cached_property
    def half_view(self) -> Floats:
        """The (2,) tangents of half the view, along the sensor's width and its height."""
        edges = np.array([(0, 0.25), (0.25, 0)]) * self.size
        return np.abs(self.camera_rays(edges)[:, :2]).max(axis=0)

    def shows(self, points: Floats) -> Flags:
        """Say which of (N, 3) world points project inside the picture. Occlusion is ignored."""
        pixels = self.project(points)
        return np.asarray(((pixels >= 0) & (pixels <= self.size)).all(axis=1))

    def rays(self, pixels: Floats) -> Floats:
        """Back-project (N, 2) pixels to (N, 3) rays in world axes, each of depth 1."""
        return self.camera_rays(pixels) @ self.rotation.T

    def camera_rays(self, pixels: Floats) -> Floats:
        """Undistort (N, 2) pixels to (N, 3) rays in camera axes, each of depth 1."""
        lens = self.lens
        sensor = (pixels - np.divide(self.size, 2)) @ _quarter_turn_matrix(lens.quarter_turns)
        plane = (sensor - (lens.offset_x, lens.offset_y)) / (lens.focal_x, lens.focal_y)
        if any(lens.distortion) and len(plane):
            plane = cv2.undistortPoints(
                plane[:, None], np.eye(3), np.array(lens.distortion), criteria=UNDISTORT_CRITERIA
            )[:, 0]
        return np.column_stack([plane, np.ones(len(plane))])

    def project(self, points: Floats) -> Floats:
        """Project (N, 3) world points to (N, 2) pixels; NaN if behind or far outside the view."""
        lens = self.lens
        local = (points - self.position) @ self.rotation
        x, y = (local[:, :2] / np.where(local[:, 2:] > 1e-6, local[:, 2:], np.nan)).T
        k1, k2, p1, p2, k3 = lens.distortion
        # Far outside the picture the polynomial folds back into it.
        widest = 2 * (np.hypot(*self.size) / 2 / lens.focal_x) ** 2
        r2 = np.where(x * x + y * y < widest, x * x + y * y, np.nan)
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        sensor_x = lens.focal_x * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x))
        sensor_y = lens.focal_y * (y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y))
        sensor = np.column_stack([sensor_x + lens.offset_x, sensor_y + lens.offset_y])
        return sensor @ _quarter_turn_matrix(lens.quarter_turns).T + np.divide(self.size, 2)

    def on_ground(self, pixels: Floats, level_m: float = 0.0) -> Floats:
        """Project (N, 2) pixels to the (N, 3) world points `level_m` above the ground.

        A ray that misses that level, or is flatter than `LEAST_DEPRESSION`, gives NaN.
        """
        rays = self.rays(pixels)
        steep = -rays[:, 2] > LEAST_DEPRESSION * np.linalg.norm(rays, axis=1)
        lengths = np.where(steep, self.terrain.reach(self.position, rays, level_m), np.nan)
        return self.position + rays * lengths[:, None]

    def at_fruit_level(self, pixels: Floats) -> Floats:
        """Project (N, 2) pixels to the usual height of fruit, or half the camera's if lower."""
        return self.on_ground(pixels, min(FRUIT_LEVEL_M, self.height_m / 2))

    def sigma_at(self, points: Floats, on_ground: bool = True) -> Floats:
        """Propagate the pose's error to (N, 3) points, as (N,) standard deviations in metres.

        `on_ground` is for points found by meeting the ground, and not a canopy.
        """
        offsets = points - self.position
        slant = np.linalg.norm(offsets, axis=1)
        # Turning a ray moves its point further, the flatter the ray is.
        stretch = np.minimum(slant / np.maximum(-offsets[:, 2], 1e-9), 1 / LEAST_DEPRESSION)
        return np.hypot(
            self.sigma_m, np.radians(self.sigma_deg) * slant * (stretch if on_ground else 1)
        )

    def footprint(self, level_m: float = 0.0) -> Floats:
        """Give the (N, 3) outline of what is in view at `level_m` above the ground.

        It is cut off short of the horizon, and is empty if no ground is in view.
        """
        steps = np.linspace(0, 1, 4, endpoint=False)[:, None]
        corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]]) * self.size
        border = (corners[:-1, None] + steps * np.diff(corners, axis=0)[:, None]).reshape(-1, 2)
        outline = self.on_ground(border, level_m)
        hits = np.isfinite(outline[:, 0])
        if hits.all() or not hits.any():
            return outline[hits]
        # Pull each border pixel towards the ground in view until its ray meets the ground.
        anchor = border[hits].mean(axis=0)
        shares = np.linspace(0, 1, 100)[:, None, None]
        paths = self.on_ground((anchor + shares * (border - anchor)).reshape(-1, 2), level_m)
        paths = paths.reshape(len(shares), len(border), 3)
        last_hit = np.isfinite(paths[..., 0]).sum(axis=0) - 1
        outline = paths[last_hit, np.arange(len(border))]
        return outline[np.isfinite(outline[:, 0])]


def camera_of(tags: PhotoTags, frame: LocalFrame, terrain: Ground = LEVEL) -> Camera | None:
    """Build a photo's camera from its tags; None without a position, yaw, pitch, height or lens.

    A camera that is below its launch point may be below this ground, until the true one is known.

    >>> pose = Pose(lon=5, lat=50, height_m=10, yaw=90, pitch=-45)
    >>> tags = PhotoTags(width=400, height=300, pose=pose, lens=Lens(focal_x=300, focal_y=300))
    >>> middle = camera_of(tags, LocalFrame(5, 50)).on_ground(np.array([[200, 150]]))
    >>> (middle.round(3) + 0).tolist()
    [[10.0, 0.0, 0.0]]
    """
    pose = tags.pose
    if pose.lon is None or pose.lat is None or pose.yaw is None or pose.pitch is None:
        return None
    if tags.lens is None or pose.height_m is None:
        return None
    heading = _rotation_about(2, -frame.grid_yaw(pose.yaw, pose.lon, pose.lat))
    roll = _rotation_about(1, pose.roll or 0.0)
    if pose.mount == "gimbal":
        attitude = heading @ _rotation_about(0, pose.pitch) @ roll
    else:
        attitude = heading @ _rotation_about(0, pose.pitch + 90) @ roll @ _rotation_about(0, -90)
    xy = frame.to_metres(np.array([[pose.lon, pose.lat]]))
    return Camera(
        position=np.append(xy, pose.height_m + _take_off_m(pose, terrain)),
        terrain=terrain,
        rotation=attitude @ LEVEL_FACING_NORTH,
        lens=tags.lens,
        size=(tags.width, tags.height),
        sigma_m=pose.sigma_m or ORDINARY_GPS_SIGMA_M,
        sigma_deg=_attitude_sigma_deg(pose),
    )


def _take_off_m(pose: Pose, terrain: Ground) -> float:
    """Estimate the level of the take-off point, from which the tags' heights count.

    The altitude tag is used only if it agrees with the map's heights, as their datums may differ.
    """
    if not isinstance(terrain, Terrain):
        return 0.0
    by_tags = (pose.altitude_m or np.nan) - (pose.height_m or 0)
    if terrain.lowest_m - TAKE_OFF_SLACK_M < by_tags < terrain.highest_m + TAKE_OFF_SLACK_M:
        return by_tags
    return terrain.middle_m


def missing_for_camera(tags: PhotoTags) -> list[str]:
    """List the command-line options that would supply the tags that `camera_of` lacks."""
    pose = tags.pose
    known = {
        "--height": pose.height_m is not None,
        "--yaw": pose.yaw is not None,
        "--pitch": pose.pitch is not None,
        "--focal-35mm": tags.lens is not None,
    }
    return [option for option, there in known.items() if not there]


def unaimed_sigma_m(pose: Pose) -> float:
    """Give the position error, in metres, of what a photo shows when it has no camera model."""
    return max(UNAIMED_SIGMA_M, pose.height_m or 0, pose.sigma_m or 0)


def _attitude_sigma_deg(pose: Pose) -> float:
    if pose.mount == "fixed":
        return 5.0
    return 0.3 if pose.source == "rtk" else 2.0


def _rotation_about(axis: int, degrees: float) -> Floats:
    return cv2.Rodrigues(np.radians(degrees) * np.eye(3)[axis])[0]


def _quarter_turn_matrix(quarter_turns: int) -> Floats:
    return np.linalg.matrix_power(np.array([[0.0, -1], [1, 0]]), quarter_turns)
