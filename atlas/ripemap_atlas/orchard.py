"""An orchard's trees, as arrays."""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.arrays import Floats, Indices
from ripemap_atlas.frame import LocalFrame

MAP_COLUMNS = ["tree_id", "row", "block", "lon", "lat"]
NEAR_M = 1000.0


class Orchard:
    """`trees` has the `MAP_COLUMNS` and at least one row. Elsewhere a tree is its index here."""

    def __init__(self, trees: pd.DataFrame) -> None:
        self.trees = trees.reset_index(drop=True)
        lon_lat = trees[["lon", "lat"]].to_numpy(float)
        self.frame = LocalFrame.around(lon_lat)
        self.xy = self.frame.to_metres(lon_lat)
        self.row_of: Indices = self._groups(["block", "row"])

    def __len__(self) -> int:
        return len(self.xy)

    def _groups(self, columns: list[str]) -> Indices:
        return self.trees.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()

    @cached_property
    def index(self) -> cKDTree:
        return cKDTree(self.xy)

    @cached_property
    def spacing_m(self) -> float:
        """The usual distance from a tree to its nearest neighbour."""
        distances = self.index.query(self.xy[:: 1 + len(self) // 2000], k=2)[0][:, 1]
        return float(np.clip(np.median(distances), 0.2, 10))

    def is_near(self, lon_lat: Floats) -> bool:
        """Whether any of some positions is close enough to a tree to show it."""
        points = self.frame.to_metres(lon_lat)
        points = points[np.isfinite(points).all(axis=1)]
        return bool(len(points)) and bool(self.index.query(points)[0].min() < NEAR_M)

    def trees_within(self, outline: Floats) -> Indices:
        """The trees whose trunks stand inside a polygon, given by its (N, 2) corners."""
        centre = outline.mean(axis=0)
        reach = np.linalg.norm(outline - centre, axis=1).max()
        trees = np.array(self.index.query_ball_point(centre, reach, return_sorted=True), np.intp)
        return trees[shapely.contains_xy(shapely.Polygon(outline), *self.xy[trees].T)]
