"""An orchard's map and variety rules, as the atlas keeps them."""

from typing import TYPE_CHECKING

from sqlalchemy import select

from ripemap_atlas.records import MAP_COLUMNS
from ripemap_atlas.store import changes, flights, pending
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import orchards, photos, ripemap, tree_surveys, tree_views, trees

if TYPE_CHECKING:
    import pandas as pd


def replace_map(atlas: Store, orchard: str, table: "pd.DataFrame", digest: str) -> None:
    """Store a map in place of the orchard's last, and have all its photos georeferenced again."""
    atlas.upsert(orchards, ["orchard"], orchard=orchard, map_digest=digest)
    flights.unsettle(atlas, orchard)
    delete_trees(atlas, orchard)
    columns = {**table.to_dict("list"), "geom": atlas.points(table[["lon", "lat"]])}
    atlas.insert(trees, columns, orchard=orchard)
    atlas.analyze(trees)
    changes.note(atlas, orchard)


def delete_trees(atlas: Store, orchard: str) -> None:
    # They are noted first, so that readers of the changes learn of each tree that goes.
    changes.note(atlas, orchard)
    for table in (trees, tree_views, tree_surveys):
        atlas.delete(table, orchard=orchard)


def save_rules(atlas: Store, orchard: str, text: str) -> bool:
    """Store an orchard's rules, and queue its photos again. Returns whether the rules differ."""
    if text == edition(atlas, orchard)[1]:
        return False
    atlas.upsert(orchards, ["orchard"], orchard=orchard, varieties=text)
    pending.mark(atlas, photos.c.orchard == orchard)
    return True


def edition(atlas: Store, orchard: str) -> tuple[str | None, str | None]:
    """Give the digest of an orchard's map and the text of its rules, each None if it has none."""
    row = atlas.find_one(orchards, orchard=orchard)
    return (row.map_digest, row.varieties) if row else (None, None)


def map_identity(atlas: Store, orchard: str) -> str | None:
    """Give a text that differs for each map in each atlas, or None without a map."""
    digest = edition(atlas, orchard)[0]
    return digest and atlas.find(ripemap)[0].atlas_id + digest


def map_table(atlas: Store, orchard: str) -> "pd.DataFrame":
    """Give an orchard's trees with the `MAP_COLUMNS`. It has no rows if there is no map."""
    import pandas as pd

    query = select(*trees.c[*MAP_COLUMNS]).filter_by(orchard=orchard).order_by(trees.c.fid)
    return pd.DataFrame(map(tuple, atlas.execute(query)), columns=MAP_COLUMNS)


def place_of_tree(atlas: Store, orchard: str, tree_id: str) -> tuple[float, float] | None:
    tree = atlas.find_one(trees, orchard=orchard, tree_id=tree_id)
    return (tree.lon, tree.lat) if tree else None


def variety_names(atlas: Store, orchard: str) -> list[str]:
    query = select(trees.c.variety).distinct().filter_by(orchard=orchard)
    return sorted(filter(None, atlas.column(query)))
