"""The queue of photos whose answers are behind their evidence."""

from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import pending, photos

NEXT_ORCHARD = select(func.min(pending.c.orchard)).where(pending.c.orchard > sa.bindparam("after"))


class Ticket(NamedTuple):
    """A place in the queue, and the fid of the photo that holds it."""

    number: int
    photo: int


def mark(atlas: Store, which_photos: sa.ColumnElement) -> None:
    """Queue the photos that meet a condition.

    Each mark is a new ticket, so one made while the photo is being georeferenced is not cleared.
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


def first_tickets(atlas: Store, orchard: str, most: int) -> list[Ticket]:
    """Give the tickets at the head of an orchard's queue."""
    query = select(pending.c.ticket, pending.c.photo).filter_by(orchard=orchard)
    return list(map(Ticket._make, atlas.rows(query.order_by(pending.c.ticket).limit(most))))


def clear(atlas: Store, ticket: int) -> bool:
    """Take a ticket off the queue. Returns whether it was still there."""
    return atlas.delete(pending, ticket=ticket) > 0


def waiting_count(atlas: Store, orchard: str) -> int:
    return atlas.count(pending, pending.c.orchard == orchard)
