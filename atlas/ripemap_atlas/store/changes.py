"""Which trees changed, in order.

Only a tree's last change is kept, so the list stays as small as the map.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ripemap_atlas.store.base import Store
from ripemap_schemas.tree_update import TreeUpdate

INTO = "INSERT INTO tree_changes (orchard, tree_id)"
RENUMBER = "ON CONFLICT (orchard, tree_id) DO UPDATE SET number = excluded.number"
# Held to the commit, so that no reader sees a later number before an earlier one.
LOCK = "changes"


class Change(NamedTuple):
    number: int
    orchard: str
    tree_id: str
    tree: TreeUpdate | None
    """None if the tree has left the map."""


def note(atlas: Store, trees: Iterable[Sequence[str]]) -> None:
    """Pairs of orchard and tree id."""
    atlas.lock(LOCK)
    atlas.execute_many(f"{INTO} VALUES (?, ?) {RENUMBER}", trees)


def note_all(atlas: Store, orchard: str) -> None:
    atlas.lock(LOCK)
    every = "SELECT orchard, tree_id FROM trees WHERE orchard = ? ORDER BY fid"
    atlas.execute(f"{INTO} {every} {RENUMBER}", orchard)


def last_change(atlas: Store) -> int:
    return atlas.value("SELECT max(number) FROM tree_changes") or 0


def changes_after(atlas: Store, number: int, most: int) -> list[Change]:
    rows = atlas.rows(
        """SELECT * FROM tree_changes LEFT JOIN trees USING (orchard, tree_id)
        WHERE number > ? ORDER BY number LIMIT ?""",
        *(number, most),
    )
    return [
        Change(r["number"], r["orchard"], r["tree_id"], TreeUpdate(**r) if r["fid"] else None)
        for r in rows
    ]


def published(atlas: Store, topic: str) -> int:
    return atlas.value("SELECT number FROM published WHERE topic = ?", topic) or 0


def mark_published(atlas: Store, topic: str, number: int) -> None:
    with atlas.writing():
        atlas.upsert("published", ("topic",), topic=topic, number=number)
