"""Which trees changed, in order.

Only a tree's last change is kept, so the list stays as small as the map.
"""

from typing import NamedTuple

from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.tree_update import TreeUpdate

NOTE = "INSERT OR REPLACE INTO tree_changes (orchard, tree_id)"


class Change(NamedTuple):
    number: int
    orchard: str
    tree_id: str
    tree: TreeUpdate | None
    """None if the tree has left the map."""


def note_all(atlas: GeoPackage, orchard: str) -> None:
    atlas.execute(f"{NOTE} SELECT orchard, tree_id FROM trees WHERE orchard = ?", orchard)


def last_change(atlas: GeoPackage) -> int:
    return atlas.value("SELECT max(number) FROM tree_changes") or 0


def changes_after(atlas: GeoPackage, number: int, most: int) -> list[Change]:
    rows = atlas.rows(
        """SELECT * FROM tree_changes LEFT JOIN trees USING (orchard, tree_id)
        WHERE number > ? ORDER BY number LIMIT ?""",
        *(number, most),
    )
    return [
        Change(r["number"], r["orchard"], r["tree_id"], TreeUpdate(**r) if r["fid"] else None)
        for r in rows
    ]


def published(atlas: GeoPackage, topic: str) -> int:
    return atlas.value("SELECT number FROM published WHERE topic = ?", topic) or 0


def mark_published(atlas: GeoPackage, topic: str, number: int) -> None:
    with atlas.writing():
        atlas.upsert("published", ("topic",), topic=topic, number=number)
