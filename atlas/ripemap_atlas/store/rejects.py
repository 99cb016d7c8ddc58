"""The layer of photos that could not be used."""

import sqlalchemy as sa

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import name_prefix, rejects

_NAME = sa.bindparam("name", type_=rejects.c.name.type)
CLEAR = rejects.delete().where(
    (rejects.c.photo_id == sa.bindparam("photo_id"))
    | (rejects.c.reject_key == sa.bindparam("key"))
    | (
        (name_prefix(rejects.c.name) == name_prefix(_NAME))
        & (rejects.c.name == _NAME)
        & (rejects.c.drone == "unknown")
    )
)


def save_reject(atlas: Store, key: str, **columns: str | int | None) -> None:
    """Add a reject, or replace the one that has the same key."""
    atlas.upsert(rejects, ["reject_key"], reject_key=key, **columns)


def clear_rejects(atlas: Store, photo_id: str, key: str, name: str) -> None:
    """Delete the rejects that have this photo id, this key, or this name and no known drone."""
    atlas.execute(CLEAR, photo_id=photo_id, key=key, name=name)
