"""Read a grower's orchard map."""

from pathlib import Path

import pandas as pd

from ripemap_atlas.orchard import MAP_COLUMNS, Orchard, groups_of
from ripemap_atlas.rows import find_rows, positions_in_rows
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.tables import match_columns

USUAL_NAMES = {
    "tree_id": ("treeid", "tree", "id", "name"),
    "row": ("row", "rowid"),
    "block": ("block", "blockid"),
    "variety": ("variety", "cultivar"),
    "position": ("position",),
}


def read_orchard_map(path: Path) -> pd.DataFrame:
    """A table of trees, from a file of points."""
    import geopandas

    try:
        features = geopandas.read_file(path).to_crs(4326)
    except Exception as error:
        raise RipemapError(f"{path}: not a readable map ({error})") from error
    points = features[features.geom_type == "Point"]
    if points.empty:
        raise RipemapError(f"{path}: holds no tree points")
    trees = pd.DataFrame({"lon": points.geometry.x, "lat": points.geometry.y})
    trees["tree_id"], trees["row"], trees["block"] = points.index.astype(str), None, None
    for column, index in match_columns(points.columns, USUAL_NAMES).items():
        trees[column] = points.iloc[:, index].astype(str)
    if (repeated := trees.tree_id[trees.tree_id.duplicated()]).size:
        raise RipemapError(f"{path}: more than one tree has the id {repeated.iloc[0]!r}")
    trees = trees.reindex(columns=MAP_COLUMNS).astype({"variety": object})
    xy = Orchard(trees).xy
    if trees.row.isna().all():
        trees["row"] = (find_rows(xy) + 1).astype(str)
    if trees.position.isna().all():
        trees["position"] = positions_in_rows(xy, groups_of(trees, ["block", "row"]))
    return trees.astype({"position": int})
