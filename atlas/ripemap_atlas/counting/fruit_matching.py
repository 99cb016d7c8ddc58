"""Match one photo's fruit to the trees, and tell the fruit that has fallen."""

from typing import NamedTuple

import numpy as np

from ripemap_atlas.counting.viewpoint import Viewpoint
from ripemap_atlas.geometry.arrays import Flags, Floats
from ripemap_atlas.orchard.canopy import Hits, cast_rays, hits_of_points
from ripemap_atlas.orchard.map_matching import Matches
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import MatchColumns

# Fruit under this height lies on the ground. It allows for grass, and is a judgement.
FALLEN_BELOW_M = 0.25


class MatchedFruit(NamedTuple):
    """One photo's fruit on the map. Fallen fruit keeps the tree that it lies under."""

    points: Floats
    """(N, 3), in world axes."""
    landmarks: np.ndarray
    hits: Hits
    matches: Matches
    """As `hits`, but allowing for the doubt in the photo's pose."""

    def named(self, orchard: Orchard) -> MatchColumns:
        """Give the columns that name each fruit's tree, which fallen fruit does not have."""
        confidence = self.matches.confidence * ~is_fallen(self.landmarks)
        return self.matches._replace(confidence=confidence).named(orchard)


def is_fallen(landmarks: np.ndarray) -> Flags:
    """Say which landmarks were measured to lie on the ground."""
    return np.isfinite(landmarks["offset"][:, 0]) & (landmarks["above_m"] < FALLEN_BELOW_M)


def match_fruit(
    orchard: Orchard, viewpoint: Viewpoint, fruit: Floats, landmarks: np.ndarray
) -> MatchedFruit:
    """Find the world point and the tree of each of a photo's (N, 5) fruit.

    Fruit that was not measured lies where its ray meets a canopy, or else at the height where fruit
    usually hangs.
    """
    camera, known = viewpoint.camera, np.isfinite(landmarks["offset"][:, 0])
    arms = landmarks["offset"][known].astype(float)
    errors = arms * (landmarks["sigma_m"][known] / np.linalg.norm(arms, axis=1))[:, None]
    measured = hits_of_points(orchard, camera.position + arms, errors)
    rays = camera.rays(fruit[~known, :2])
    ray_cast = cast_rays(viewpoint.canopies(orchard), camera.position, rays)
    count = len(fruit)
    hits = Hits(np.empty(count, np.intp), np.empty((count, 3)), *np.empty((2, count)))
    for chosen, found in ((known, measured), (~known, ray_cast)):
        for whole, part in zip(hits, found, strict=True):
            whole[chosen] = part
    missed = np.isnan(hits.point[:, 0])
    hits.point[missed] = camera.at_fruit_level(fruit[missed, :2])
    of_tree, of_row = viewpoint.confidence_at(orchard, hits.point)
    matches = Matches(hits.tree, hits.confidence * of_tree, hits.row_confidence * of_row)
    return MatchedFruit(hits.point, landmarks, hits, matches)
