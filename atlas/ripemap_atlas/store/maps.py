"""An orchard's map and variety rules, as the atlas keeps them."""

import hashlib

import pandas as pd

from ripemap_atlas.orchard import MAP_COLUMNS, Orchard
from ripemap_atlas.store import changes, flights, pending
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_atlas.store.geopackage_format import point_blobs
from ripemap_atlas.varieties import Varieties


def save_map(atlas: GeoPackage, orchard: str, trees: pd.DataFrame) -> None:
    """A map that differs from the stored one replaces it, and all photos are placed again."""
    trees = trees[MAP_COLUMNS]
    digest = hashlib.sha256(pd.util.hash_pandas_object(trees, index=False).to_numpy()).hexdigest()
    with atlas.writing():
        if not _change(atlas, orchard, "map_digest", digest):
            return
        flights.unsettle(atlas, orchard)
        changes.note_all(atlas, orchard)
        for table in ("trees", "tree_views", "tree_surveys"):
            atlas.execute(f"DELETE FROM {table} WHERE orchard = ?", orchard)
        columns = {**trees.to_dict("list"), "geom": point_blobs(trees[["lon", "lat"]])}
        atlas.insert("trees", columns, orchard=orchard)
        changes.note_all(atlas, orchard)


def save_varieties(atlas: GeoPackage, orchard: str, varieties: Varieties) -> None:
    with atlas.writing():
        _change(atlas, orchard, "varieties", varieties.model_dump_json())


def _change(atlas: GeoPackage, orchard: str, column: str, value: str) -> bool:
    if atlas.value(f"SELECT {column} FROM orchards WHERE orchard = ?", orchard) == value:
        return False
    atlas.upsert("orchards", ("orchard",), orchard=orchard, **{column: value})
    pending.mark(atlas, "orchard = ?", orchard)
    return True


def map_identity(atlas: GeoPackage, orchard: str) -> str | None:
    """Differs for each map in each atlas; None without a map."""
    return atlas.value(
        "SELECT atlas_id || map_digest FROM ripemap, orchards WHERE orchard = ?", orchard
    )


def load_map(atlas: GeoPackage, orchard: str) -> Orchard | None:
    names = ", ".join(f'"{column}"' for column in MAP_COLUMNS)
    rows = atlas.rows(f"SELECT {names} FROM trees WHERE orchard = ? ORDER BY fid", orchard)
    return Orchard(pd.DataFrame(map(tuple, rows), columns=MAP_COLUMNS)) if rows else None
