"""The queue of photos whose answers are behind their evidence."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.store.base import Row, Store
from ripemap_atlas.store.tables import pending, photos

NEXT_ORCHARD = select(func.min(pending.c.orchard)).where(pending.c.orchard > sa.bindparam("after"))


def mark(atlas: Store, which_photos: sa.ColumnElement) -> None:
    """Queue the photos that meet a condition.

    Each mark is a new ticket, so one made while the photo is being placed is not cleared.
    """
    atlas.execute(_marking(atlas.insertion, which_photos))


def mark_photo(atlas: Store, fid: int) -> None:
    atlas.execute(_marking_one(atlas.insertion), fid=fid)


def _marking(insertion: Any, which_photos: sa.ColumnElement) -> sa.Insert:
    chosen = select(photos.c.fid, photos.c.orchard).where(which_photos)
    statement = insertion(pending).from_select(["photo", "orchard"], chosen)
    renewed = {name: statement.excluded[name] for name in ("ticket", "orchard")}
    return statement.on_conflict_do_update(index_elements=["photo"], set_=renewed)


@cache
def _marking_one(insertion: Any) -> sa.Insert:
    return _marking(insertion, photos.c.fid == sa.bindparam("fid"))


def orchards_waiting(atlas: Store) -> list[str]:
    # It hops along the index, as there may be a million photos in one orchard.
    names = [""]
    while name := atlas.value(NEXT_ORCHARD, after=names[-1]):
        names.append(name)
    return names[1:]


def first_tickets(atlas: Store, orchard: str, most: int) -> Sequence[Row]:
    """Give rows of `ticket` and `photo` from the head of an orchard's queue."""
    query = select(pending.c.ticket, pending.c.photo).filter_by(orchard=orchard)
    return atlas.rows(query.order_by(pending.c.ticket).limit(most))


def clear(atlas: Store, ticket: int) -> bool:
    """Take a ticket off the queue. Returns whether it was still there."""
    return atlas.delete(pending, ticket=ticket) > 0


def waiting_count(atlas: Store, orchard: str) -> int:
    return atlas.count(pending, pending.c.orchard == orchard)
