"""Say how far one photo's pose can be trusted to put its fruit on the right trees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera
from ripemap_atlas.geometry.fruit_height import over_ground_by_fruit_size
from ripemap_atlas.orchard.canopy import Canopies
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction, Doubt, Measured
from ripemap_schemas.examined import Prediction, unpack_fruit

# The greatest confidence in a tree or a row, where pictures, pose and map disagree. It is too low
# to name either.
DOUBTED_CONFIDENCE = 0.3


class Viewpoint(NamedTuple):
    """A camera, the correction that it already includes, and anything that speaks against it."""

    camera: Camera
    correction: Correction | None
    doubt: Doubt | None = None

    @property
    def measured(self) -> Measured | None:
        return self.correction.measured if self.correction else None

    def canopies(self, orchard: Orchard) -> Canopies:
        """Stand the map's trees on the camera's ground, as tall as they were measured."""
        if self.measured and self.measured.canopy_m:
            return Canopies(orchard, self.camera.terrain, self.measured.canopy_m)
        return Canopies(orchard, self.camera.terrain, orchard.tallest_m)

    def confidence_at(self, orchard: Orchard, points: Floats) -> tuple[Floats, Floats]:
        """Give the probabilities that the pose puts (N, 3) points on the right tree, and row."""

        def within_half(spacing_m: float, registered: float | None) -> Floats:
            # Registration's confidence already covers the error of position.
            camera = self.camera if registered is None else replace(self.camera, sigma_m=0)
            sigma = np.nan_to_num(camera.sigma_at(points, on_ground=False), nan=np.inf)
            probability = erf(spacing_m / 2 / sigma / np.sqrt(2))
            return probability * (1 if registered is None else registered)

        registered_tree = self.correction.tree_confidence if self.correction else None
        registered_row = self.correction.row_confidence if self.correction else None
        row = within_half(orchard.row_spacing_m, registered_row)
        tree = within_half(orchard.tree_spacing_m, registered_tree)
        if registered_tree is None:
            tree = tree * row
        most = DOUBTED_CONFIDENCE if self.doubt else 1.0
        return np.minimum(tree, most), np.minimum(row, most)

    @property
    def cause(self) -> Doubt:
        """Why the photo's trees are in doubt, if they are."""
        is_tied = self.correction is not None and self.correction.tied_to > 0
        return self.doubt or ("no_landmark" if is_tied else "untied")


def viewpoint_of(
    camera: Camera, correction: Correction | None, counted: Prediction | None
) -> Viewpoint | None:
    """Give a photo's viewpoint. If its ground was not measured, its fruit's size is the check.

    Gives None for a photo from below its launch point, if nothing says how far the ground is.
    """
    if correction and correction.measured:
        return Viewpoint(camera, correction, correction.measured.doubt)
    fruit = unpack_fruit(counted.fruit if counted else None)
    by_fruit = over_ground_by_fruit_size(camera, fruit, counted.fruit_mm if counted else None)
    if by_fruit:
        return Viewpoint(by_fruit, correction, "height")
    return Viewpoint(camera, correction) if camera.height_m > 0 else None
