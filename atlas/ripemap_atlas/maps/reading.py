"""From a grower's map, of trees, rows or blocks, to a complete table of trees."""

from collections.abc import Callable
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.arrays import Floats
from ripemap_atlas.frame import LocalFrame
from ripemap_atlas.maps.features import read_features
from ripemap_atlas.maps.heights import heights_from
from ripemap_atlas.maps.planting import rows_in_outline, trees_on_rows
from ripemap_atlas.orchard import MAP_COLUMNS, groups_of
from ripemap_atlas.rows import find_rows, positions_in_rows
from ripemap_atlas.terrain import Terrain
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.photo import Record

DEFAULT_TREE_SPACING_M = 1.0
WIDEST_ORCHARD_M = 200_000
ROUGHEST_GROUND_M = 0.35
ON_ROW_M = 1.0
INHERITED = ["block", "variety", "height_m", "width_m", "tree_spacing"]
PLAUSIBLE = {
    "height_m": (0.3, 30),
    "width_m": (0.1, 20),
    "tree_spacing": (0.2, 30),
    "row_spacing": (0.5, 30),
    "position": (0, 1e6),
}


class MapOptions(Record):
    """`crs` overrides the file. The numbers fill in what its columns lack."""

    crs: str | None = None
    terrain: Path | None = None
    tree_spacing: float | None = None
    row_spacing: float | None = None
    row_bearing: float | None = None
    height_m: float | None = None
    width_m: float | None = None


AS_IT_IS = MapOptions()


def read_orchard_map(
    path: Path, options: MapOptions = AS_IT_IS, on_guess: Callable[[str], None] = lambda _: None
) -> pd.DataFrame:
    """The `MAP_COLUMNS`. `on_guess` is told of anything that had to be assumed."""
    features = read_features(path, options.crs)
    features = features.fillna(options.model_dump(exclude={"crs", "terrain"}, exclude_none=True))
    if features.height_of_what.notna().any() and features.height_m.isna().all():
        on_guess(
            f"{path}: its column `height` may be of the trees or of the ground, so it is not "
            "used; name it `tree height` or `elevation`"
        )
    for column, (low, high) in PLAUSIBLE.items():
        if (odd := features[column][(features[column] < low) | (features[column] > high)]).size:
            raise RipemapError(f"{path}: {column} is {odd.iloc[0]:g}; expected {low:g} to {high:g}")
    frame = LocalFrame.around(shapely.get_coordinates(features.geometry))
    features["geometry"] = shapely.transform(
        features.geometry.to_numpy(),
        lambda xyz: np.column_stack([frame.to_metres(xyz[:, :2]), xyz[:, 2:]]),
        include_z=None,
    )
    if not np.abs(shapely.get_coordinates(features.geometry)).max() < WIDEST_ORCHARD_M:
        raise RipemapError(
            f"{path}: spans over {WIDEST_ORCHARD_M // 1000} km; look for a point at (0, 0), or "
            "with its axes swapped"
        )
    try:
        trees = _trees(features, lambda guess: on_guess(f"{path}: {guess}")).reset_index(drop=True)
    except RipemapError as error:
        raise RipemapError(f"{path}: {error}") from error
    xyz = shapely.get_coordinates(trees.geometry, include_z=True)
    trees[["lon", "lat"]] = frame.to_degrees(xyz).round(10)
    # Google Earth writes 0 for a point that lies on the ground.
    trees["ground_m"] = trees.ground_m.fillna(
        pd.Series(np.where(xyz[:, 2] == 0, np.nan, xyz[:, 2]))
    )
    if options.terrain:
        trees["ground_m"] = heights_from(options.terrain, trees[["lon", "lat"]].to_numpy())
    known = np.column_stack([xyz[:, :2], trees.ground_m.to_numpy(float)])[trees.ground_m.notna()]
    if len(known) and (roughness := Terrain(known).roughness_m()) > ROUGHEST_GROUND_M:
        on_guess(
            f"{path}: its heights jump by {roughness:.1f} m from tree to tree, so the ground is "
            "taken as level"
        )
        trees["ground_m"] = np.nan
    for column in ("block", "row"):
        trees[column] = _one_spelling(trees[column])
    _complete(path, trees, xyz[:, :2])
    return trees[MAP_COLUMNS]


def _trees(features: pd.DataFrame, on_guess: Callable[[str], None]) -> pd.DataFrame:
    dimensions = shapely.get_dimensions(features.geometry)
    points, rows, blocks = (features[dimensions == n].reset_index(drop=True) for n in range(3))
    blocks["geometry"] = shapely.make_valid(blocks.geometry.to_numpy(), method="structure")
    for layer, column in ((blocks, "block"), (rows, "row")):
        numbers = pd.Series((layer.index + 1).astype(str), dtype=object)
        layer[column] = _filled(_filled(layer[column], layer["name"]), numbers)
    _inherit(rows, blocks, INHERITED, 0)
    if len(points):
        _inherit(points, rows, ["row", *INHERITED], ON_ROW_M)
        _inherit(points, blocks, INHERITED, ON_ROW_M)
        return points
    drawn = len(rows) > 0
    if not drawn:
        rows = pd.concat(_rows_of_block(block) for _, block in blocks.iterrows())
    if rows.tree_spacing.isna().any():
        on_guess(
            f"trees are taken to be {DEFAULT_TREE_SPACING_M:g} m apart; `ripemap map "
            "--tree-spacing` sets that"
        )
    spacings = rows.tree_spacing.astype(float).fillna(DEFAULT_TREE_SPACING_M).to_numpy()
    return trees_on_rows(rows, spacings, np.full(len(rows), drawn))


def _rows_of_block(block: pd.Series) -> pd.DataFrame:
    if np.isnan(block.row_spacing):
        raise RipemapError(
            "has only outlines, so it needs a row_spacing column, or `ripemap map --row-spacing`"
        )
    lines = rows_in_outline(
        block.geometry,
        block.row_spacing,
        None if np.isnan(block.row_bearing) else block.row_bearing,
    )
    if not lines:
        raise RipemapError(f"the outline of block {block.block} has no area")
    return pd.DataFrame(
        [{**block, "row": str(n), "geometry": line} for n, line in enumerate(lines, 1)]
    )


def _one_spelling(names: pd.Series) -> pd.Series:
    """North and NORTH are one name, spelt as it first is."""
    first: dict[str, str] = {}
    spelling = {
        name: first.setdefault(normalize("NFKC", name).casefold(), name)
        for name in names.dropna().unique()
    }
    return names.map(spelling).astype(object)


def _filled(values: pd.Series, others: pd.Series) -> pd.Series:
    return pd.Series(np.where(values.isna(), others, values), values.index, values.dtype)


def _inherit(
    children: pd.DataFrame, parents: pd.DataFrame, columns: list[str], within_m: float
) -> None:
    """Fill a feature's empty columns from the row or block that it lies in."""
    if children.empty or parents.empty:
        return
    middles = shapely.centroid(children.geometry.to_numpy())
    child, parent = shapely.STRtree(parents.geometry).query_nearest(
        middles, within_m + 1e-6, all_matches=False
    )
    for column in columns:
        children[column] = _filled(
            children[column], parents[column].iloc[parent].set_axis(child).reindex(children.index)
        )


def _complete(path: Path, trees: pd.DataFrame, xy: Floats) -> None:
    """Infer the rows, positions and ids that the file leaves out."""
    for _, own in trees[trees.row.isna()].groupby("block", dropna=False):
        named = trees.row.notna() & (trees.block.fillna("") == (own.block.fillna("").iloc[0]))
        if named.any():
            trees.loc[own.index, "row"] = trees.row[named].to_numpy()[
                cKDTree(xy[named]).query(xy[own.index])[1]
            ]
        else:
            trees.loc[own.index, "row"] = (find_rows(xy[own.index]) + 1).astype(str)
    inferred = positions_in_rows(xy, groups_of(trees, ["block", "row"]))
    trees["position"] = (
        np.where(trees.position.isna(), inferred, trees.position).astype(float).round().astype(int)
    )
    if trees.tree_id.isna().any():
        made = (
            trees.block.fillna("") + "-" + trees.row + "-" + trees.position.astype(str)
        ).str.removeprefix("-")
        trees["tree_id"] = _filled(trees.tree_id, made)
    if (repeated := trees.tree_id[trees.tree_id.duplicated()]).size:
        raise RipemapError(
            f"{path}: duplicate id: more than one tree is called {repeated.iloc[0]!r}; give each "
            "its own or, if they are numbers within a row, call the column `position`"
        )
    for column in ("block", "variety"):
        trees[column] = trees[column].where(trees[column].notna(), None)
