"""Read a grower's map, of trees, rows or blocks, as a complete table of trees."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.terrain import Terrain
from ripemap_atlas.orchard.maps.features import NO_FEATURES, read_features
from ripemap_atlas.orchard.maps.heights import read_ground_heights
from ripemap_atlas.orchard.maps.layout import trees_of
from ripemap_atlas.orchard.maps.notices import Notify, describe_features, leave_out
from ripemap_atlas.orchard.varieties import Varieties, read_varieties
from ripemap_atlas.records import MAP_COLUMNS
from ripemap_common.errors import RipemapError
from ripemap_schemas.photo import Record

WIDEST_ORCHARD_M = 200_000
# Heights that scatter more than this are taken for GPS noise. These limits are judgements.
ROUGHEST_GROUND_M = 0.35
PLAUSIBLE = {
    "height_m": (0.3, 30),
    "width_m": (0.1, 20),
    "tree_spacing": (0.2, 30),
    "row_spacing": (0.5, 30),
    "position": (0, 1e6),
}


class MapOptions(Record):
    """What the user says of a map, beyond its file.

    `crs` overrides the file's, and `terrain` is a GeoTIFF of ground heights. The numbers fill in
    what the file's columns lack, in metres and in degrees clockwise from north.
    """

    crs: str | None = None
    terrain: Path | None = None
    tree_spacing: float | None = None
    row_spacing: float | None = None
    row_bearing: float | None = None
    height_m: float | None = None
    width_m: float | None = None


DEFAULT_OPTIONS = MapOptions()


def read_orchard_map(
    path: Path,
    options: MapOptions = DEFAULT_OPTIONS,
    on_guess: Notify = lambda _: None,
    *,
    varieties: Varieties | None = None,
) -> pd.DataFrame:
    """Read a map as a table of trees, with the `MAP_COLUMNS`.

    `on_guess` is told of anything that was left out or had to be assumed. `varieties` are those
    to look for in names; by default, the built-in ones.
    """
    notices: list[str] = []
    features = read_features(path, options.crs, notices.append)
    if len(features):
        missing = features.geometry.isna()
        features = leave_out(features, missing, "it has no coordinates", notices.append)
    try:
        if features.empty:
            raise RipemapError(NO_FEATURES)
        features = _check_numbers(features, options, notices.append)
        frame = LocalFrame.around(shapely.get_coordinates(features.geometry))
        features["geometry"] = _in_metres(features, frame)
        trees = trees_of(features, varieties or read_varieties(), notices.append)
    except RipemapError as error:
        # What was left out may be why nothing is left.
        causes = [notice for notice in dict.fromkeys(notices) if notice.startswith("left out")]
        raise RipemapError("; ".join([f"{path}: {error}", *causes])) from error
    xyz = shapely.get_coordinates(trees.geometry, include_z=True)
    trees[["lon", "lat"]] = frame.to_degrees(xyz).round(10)
    trees["ground_m"] = _ground_m(trees, xyz, options.terrain, notices.append)
    for column in ("block", "variety"):
        trees[column] = trees[column].where(trees[column].notna(), None)
    for notice in dict.fromkeys(notices):
        on_guess(f"{path}: {notice}")
    return trees[MAP_COLUMNS]


def _check_numbers(features: pd.DataFrame, options: MapOptions, notify: Notify) -> pd.DataFrame:
    """Fill in the options' numbers, and raise if any number cannot be right."""
    for column in (column for column, (low, _) in PLAUSIBLE.items() if low):
        # A shapefile has 0 in a number that nobody filled in.
        if (unfilled := features[column] == 0).any():
            notify(f"took a {column} of 0 for unknown in {describe_features(features[unfilled])}")
            features.loc[unfilled, column] = np.nan
    features = features.fillna(options.model_dump(exclude={"crs", "terrain"}, exclude_none=True))
    if features.ambiguous_height.notna().any() and features.height_m.isna().all():
        notify(
            "its column `height` may be of the trees or of the ground, so it is not used; name it "
            "`tree height` or `elevation`"
        )
    for column, (low, high) in PLAUSIBLE.items():
        if (odd := features[column][(features[column] < low) | (features[column] > high)]).size:
            raise RipemapError(f"{column} is {odd.iloc[0]:g}; expected {low:g} to {high:g}")
    return features


def _in_metres(features: pd.DataFrame, frame: LocalFrame) -> np.ndarray:
    """Project the features' shapes into the frame, and raise if any lies too far away."""
    shapes = shapely.transform(
        features.geometry.to_numpy(),
        lambda xyz: np.column_stack([frame.to_metres(xyz[:, :2]), xyz[:, 2:]]),
        include_z=None,
    )
    if (far := ~(np.abs(shapely.bounds(shapes)).max(axis=1) < WIDEST_ORCHARD_M)).any():
        raise RipemapError(
            f"spans over {WIDEST_ORCHARD_M // 1000} km; look for a point at (0, 0), or with its "
            f"axes swapped, in {describe_features(features[far])}"
        )
    return shapes


def _ground_m(trees: pd.DataFrame, xyz: Floats, terrain: Path | None, notify: Notify) -> Floats:
    """Give the ground's height at each tree, from a GeoTIFF or else the map; NaN if unknown."""
    # Google Earth writes 0 for a point that lies on the ground.
    heights = trees.ground_m.fillna(pd.Series(np.where(xyz[:, 2] == 0, np.nan, xyz[:, 2])))
    ground = heights.to_numpy(float)
    if terrain:
        ground = read_ground_heights(terrain, trees[["lon", "lat"]].to_numpy(), notify)
    known = np.column_stack([xyz[:, :2], ground])[np.isfinite(ground)]
    if len(known) and (roughness := Terrain(known).roughness_m()) > ROUGHEST_GROUND_M:
        notify(
            f"its heights jump by {roughness:.1f} m from tree to tree, so the ground is taken as "
            "level"
        )
        return np.full(len(trees), np.nan)
    return ground
