"""An orchard's map and variety rules, as the atlas keeps them."""

import hashlib

import pandas as pd

from ripemap_atlas.orchard import MAP_COLUMNS, Orchard
from ripemap_atlas.store import changes, flights, pending
from ripemap_atlas.store.base import Store, quoted
from ripemap_atlas.varieties import Varieties


def save_map(atlas: Store, orchard: str, trees: pd.DataFrame) -> None:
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
        columns = {**trees.to_dict("list"), "geom": atlas.points(trees[["lon", "lat"]])}
        atlas.insert("trees", columns, orchard=orchard)
        changes.note_all(atlas, orchard)


def save_varieties(atlas: Store, orchard: str, varieties: Varieties) -> None:
    with atlas.writing():
        _change(atlas, orchard, "varieties", varieties.model_dump_json())


def _change(atlas: Store, orchard: str, column: str, value: str) -> bool:
    atlas.lock(f"orchard {orchard}")
    if atlas.value(f"SELECT {column} FROM orchards WHERE orchard = ?", orchard) == value:
        return False
    atlas.upsert("orchards", ("orchard",), orchard=orchard, **{column: value})
    pending.mark(atlas, "orchard = ?", orchard)
    return True


def edition(atlas: Store, orchard: str) -> tuple:
    """Differs whenever the orchard's map or rules do."""
    sql = "SELECT map_digest, varieties FROM orchards WHERE orchard = ?"
    return tuple(map(tuple, atlas.rows(sql, orchard)))


def map_identity(atlas: Store, orchard: str) -> str | None:
    """Differs for each map in each atlas; None without a map."""
    return atlas.value(
        "SELECT atlas_id || map_digest FROM ripemap, orchards WHERE orchard = ?", orchard
    )


def load_map(atlas: Store, orchard: str) -> Orchard | None:
    names = quoted(MAP_COLUMNS)
    rows = atlas.rows(f"SELECT {names} FROM trees WHERE orchard = ? ORDER BY fid", orchard)
    return Orchard(pd.DataFrame(map(tuple, rows), columns=MAP_COLUMNS)) if rows else None
