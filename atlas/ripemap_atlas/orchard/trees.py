"""Hold an orchard's map as arrays in metres, with its spacings, canopy sizes and terrain."""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.terrain import LEVEL, Ground, Terrain
from ripemap_atlas.orchard.rows import row_directions

# A photo further than this from every tree is not of this orchard. These limits are judgements.
NEAR_M = 1000.0
DEFAULT_HEIGHT_M = 3.0
# Ground whose heights differ by no more than this is taken as level.
LEVEL_WITHIN_M = 0.3
SAMPLE_TREES = 2000


class Orchard:
    """An orchard's trees in a local frame. The algorithms know a tree by its index here.

    `trees` has the `MAP_COLUMNS` and at least one tree. `xy` is (N, 2) of (east, north) in metres,
    and `row_of` numbers each tree's row. The other arrays also have an item for each tree.
    """

    def __init__(self, trees: pd.DataFrame) -> None:
        self.trees = trees.reset_index(drop=True)
        lon_lat = trees[["lon", "lat"]].to_numpy(float)
        self.frame = LocalFrame.around(lon_lat)
        self.xy = self.frame.to_metres(lon_lat)
        self.row_of = groups_of(self.trees, ["block", "row"])

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def index(self) -> cKDTree:
        return cKDTree(self.xy)

    @cached_property
    def block_of(self) -> Indices:
        return groups_of(self.trees, ["block"])

    @cached_property
    def terrain(self) -> Ground:
        known = np.column_stack([self.xy, self.trees.ground_m.to_numpy(float)])
        known = known[np.isfinite(known[:, 2])]
        return Terrain(known) if len(known) and np.ptp(known[:, 2]) > LEVEL_WITHIN_M else LEVEL

    @cached_property
    def along(self) -> Floats:
        """For each tree, a unit vector along its row."""
        return row_directions(self.xy, self.row_of)

    @cached_property
    def spacing_m(self) -> float:
        """The usual distance from a tree to its nearest neighbour."""
        distances = self.index.query(self.xy[:: 1 + len(self) // SAMPLE_TREES], k=2)[0][:, 1]
        return float(np.clip(np.median(distances), 0.2, 10))

    @cached_property
    def tree_spacing_m(self) -> float:
        """The usual distance between neighbours in a row."""
        return self._usual_distance(in_row=True)

    @cached_property
    def row_spacing_m(self) -> float:
        """The usual distance from a tree to the nearest one in another row."""
        return self._usual_distance(in_row=False)

    def _usual_distance(self, in_row: bool) -> float:
        sample = np.arange(0, len(self), 1 + len(self) // SAMPLE_TREES)
        distances, trees = self.index.query(self.xy[sample], range(1, min(len(self), 40) + 1))
        distances[(self.row_of[trees] == self.row_of[sample, None]) != in_row] = np.inf
        distances[:, 0] = np.inf
        return float(np.clip(np.median(distances.min(axis=1)), 0.2, 12))

    @cached_property
    def mapped_height_m(self) -> Floats:
        """Each tree's height; NaN where the map does not give it."""
        return self.trees.height_m.to_numpy(float)

    @cached_property
    def tallest_mapped_m(self) -> float:
        return float(np.nanmax(self.mapped_height_m, initial=0))

    @property
    def tallest_m(self) -> float:
        """The height of the tallest tree, before any is measured."""
        return self.tallest_mapped_m or DEFAULT_HEIGHT_M

    @cached_property
    def radius_m(self) -> Floats:
        """Each canopy's radius. By default, canopies just overlap in a row and leave an alley."""
        usual = min(1.15 * self.spacing_m, 0.7 * self.row_spacing_m, 5.0)
        return np.nan_to_num(self.trees.width_m.to_numpy(float), nan=usual) / 2

    @cached_property
    def usual_radius_m(self) -> float:
        return float(np.median(self.radius_m))

    def is_near(self, lon_lat: Floats) -> bool:
        """Say whether any of (N, 2) positions of (lon, lat) is within `NEAR_M` of a tree."""
        points = self.frame.to_metres(lon_lat)
        points = points[np.isfinite(points).all(axis=1)]
        return bool(len(points)) and bool(self.index.query(points)[0].min() < NEAR_M)

    def trees_within(self, outline: Floats) -> Indices:
        """List the trees whose trunks stand inside the convex hull of (N, 2) points in metres."""
        if len(outline) < 3:
            return np.empty(0, np.intp)
        centre = outline.mean(axis=0)
        reach = np.linalg.norm(outline - centre, axis=1).max()
        trees = np.array(self.index.query_ball_point(centre, reach, return_sorted=True), np.intp)
        return trees[
            shapely.contains_xy(shapely.MultiPoint(outline).convex_hull, *self.xy[trees].T)
        ]


def groups_of(trees: pd.DataFrame, columns: list[str]) -> Indices:
    """Number from 0 the groups of trees that agree in some columns, and give each tree's."""
    return trees.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
