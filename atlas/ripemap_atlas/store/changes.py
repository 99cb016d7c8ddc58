"""Record and read the ordered list of trees that have changed.

Only a tree's last change is kept, so the list stays as small as the map.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import func, select

from ripemap_atlas.store import tables
from ripemap_atlas.store.base import Store, in_chunks
from ripemap_atlas.store.tables import tree_changes, trees
from ripemap_schemas.tree_update import TreeUpdate

# Held to the commit, so that no reader sees a later number before an earlier one.
LOCK = "changes"
IS_OF_TREE = (tree_changes.c.orchard == trees.c.orchard) & (
    tree_changes.c.tree_id == trees.c.tree_id
)
LAST_CHANGE = select(func.max(tree_changes.c.number))


class Change(NamedTuple):
    """A tree's latest state, and its number in the list of changes."""

    number: int
    orchard: str
    tree_id: str
    tree: TreeUpdate | None
    """None if the tree has left the map."""


def note(atlas: Store, orchard: str, tree_ids: Iterable[str] | None = None) -> None:
    """Put some of an orchard's trees at the end of the list, or by default all of them."""
    atlas.lock(LOCK)
    every = select(trees.c.orchard, trees.c.tree_id).filter_by(orchard=orchard)
    parts = (
        [every]
        if tree_ids is None
        else [every.where(trees.c.tree_id.in_(chunk)) for chunk in in_chunks(tree_ids)]
    )
    key = ["orchard", "tree_id"]
    for part in parts:
        insertion = atlas.insertion(tree_changes).from_select(key, part.order_by(trees.c.tree_id))
        renumbered = {"number": insertion.excluded.number}
        atlas.execute(insertion.on_conflict_do_update(index_elements=key, set_=renumbered))


def last_change(atlas: Store) -> int:
    return atlas.value(LAST_CHANGE) or 0


def changes_after(atlas: Store, number: int, most: int) -> list[Change]:
    """Give the changes that have a higher number, oldest first."""
    figures = [column for column in trees.c if column.name not in tree_changes.c]
    rows = atlas.rows(
        select(tree_changes, *figures)
        .select_from(tree_changes.outerjoin(trees, IS_OF_TREE))
        .where(tree_changes.c.number > number)
        .order_by(tree_changes.c.number)
        .limit(most)
    )
    return [
        Change(row.number, row.orchard, row.tree_id, row.fid and TreeUpdate(**row._asdict()))
        for row in rows
    ]


def published(atlas: Store, topic: str) -> int:
    """Give the number of the last change that was sent to a topic of tree updates."""
    row = atlas.find_one(tables.published, topic=topic)
    return row.number if row else 0


def mark_published(atlas: Store, topic: str, number: int) -> None:
    with atlas.writing():
        atlas.upsert(tables.published, ["topic"], topic=topic, number=number)
