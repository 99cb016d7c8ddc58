"""The table of flights, and which of them wait to be aligned."""

import time

import sqlalchemy as sa
from sqlalchemy import select

from ripemap_atlas.records import Flight, FlightKey
from ripemap_atlas.store import pending
from ripemap_atlas.store.base import Row, Store, unindexed
from ripemap_atlas.store.photos import in_flight
from ripemap_atlas.store.surveys import IS_OF_FLIGHT
from ripemap_atlas.store.tables import alignments, flights, photos

LONG_AGO = 1.0
"""As the time of a flight's last change, it has the flight aligned at once."""

_SAME_NAMES = flights.select().where(
    flights.c.orchard == sa.bindparam("orchard"),
    flights.c.named_flight.is_not_distinct_from(sa.bindparam("flight")),
    flights.c.named_survey.is_not_distinct_from(sa.bindparam("survey")),
)
UNDATED_FLIGHTS = _SAME_NAMES.where(flights.c.last_s.is_(None))
FLIGHTS_BETWEEN = _SAME_NAMES.where(
    flights.c.last_s >= sa.bindparam("earliest"), flights.c.first_s <= sa.bindparam("latest")
)
ANY_PHOTO = (
    select(photos.c.fid)
    .where(*(photos.c[name] == sa.bindparam(name) for name in FlightKey._fields))
    .limit(1)
)
QUIET_ORCHARDS = (
    select(flights.c.orchard).distinct().where(flights.c.changed_at <= sa.bindparam("moment"))
)
UNSETTLED = (
    flights.select()
    .where(
        flights.c.changed_at.is_not(None), unindexed(flights.c.orchard) == sa.bindparam("orchard")
    )
    .order_by(flights.c.changed_at)
)


def flights_between(
    atlas: Store,
    orchard: str,
    names: tuple[str | None, str | None],
    span_s: tuple[float, float] | None,
) -> list[Flight]:
    """Give the flights with these (flight, survey) names that meet a span, or that are undated."""
    key = {"orchard": orchard, "flight": names[0], "survey": names[1]}
    if span_s is None:
        return list(map(_flight_of, atlas.rows(UNDATED_FLIGHTS, **key)))
    rows = atlas.rows(FLIGHTS_BETWEEN, **key, earliest=span_s[0], latest=span_s[1])
    return list(map(_flight_of, rows))


def flights_where(atlas: Store, **columns: str) -> list[Flight]:
    """Give the flights whose columns have these values, in the order of their keys."""
    return sorted(map(_flight_of, atlas.find(flights, **columns)), key=lambda flight: flight.key)


def _flight_of(row: Row) -> Flight:
    return Flight(_key_of(row), *(getattr(row, name) for name in Flight._fields[1:]))


def _key_of(row: Row) -> FlightKey:
    return FlightKey(row.orchard, row.survey, row.flight)


def save_flight(atlas: Store, flight: Flight) -> None:
    """Store a flight, and note that it has changed."""
    values = flight._asdict() | flight.key._asdict()
    del values["key"], values["alignment_failure"]
    atlas.upsert(flights, FlightKey._fields, **values, changed_at=time.time())


def delete_flight(atlas: Store, key: FlightKey) -> None:
    atlas.delete(flights, **key._asdict())


def merge_flight(atlas: Store, old: FlightKey, new: FlightKey) -> None:
    """Move a flight's photos to another flight of its orchard, and forget it."""
    delete_flight(atlas, old)
    if old.survey != new.survey:
        pending.mark(atlas, in_flight(old))
    atlas.update(photos, old._asdict(), survey=new.survey, flight=new.flight)


def move_photo(atlas: Store, fid: int, new: FlightKey) -> None:
    atlas.update(photos, {"fid": fid}, survey=new.survey, flight=new.flight)
    pending.mark_photo(atlas, fid)


def mark_changed(atlas: Store, key: FlightKey) -> None:
    """Note that a flight has new evidence, or forget it if its last photo has moved away."""
    if atlas.value(ANY_PHOTO, **key._asdict()):
        atlas.update(flights, key._asdict(), changed_at=time.time())
    else:
        atlas.delete(flights, **key._asdict())


def orchards_quiet_since(atlas: Store, moment: float) -> list[str]:
    return atlas.column(QUIET_ORCHARDS, moment=moment)


def unsettled(atlas: Store, orchard: str) -> list[tuple[FlightKey, float]]:
    """Give the flights that have changed since they were last aligned, and when they did."""
    return [(_key_of(row), row.changed_at) for row in atlas.rows(UNSETTLED, orchard=orchard)]


def waiting_for_recount(atlas: Store, orchard: str) -> int:
    """Count the flights that an earlier release aligned, and an upgrade left to be aligned again.

    All else that has a flight aligned at once drops its corrections first.
    """
    has_corrections = sa.exists().where(IS_OF_FLIGHT, alignments.c.photo == photos.c.fid)
    return atlas.count(
        flights,
        flights.c.changed_at == LONG_AGO,
        unindexed(flights.c.orchard) == orchard,
        has_corrections,
    )


def mark_settled(atlas: Store, key: FlightKey, changed_at: float, failure: str | None) -> None:
    """Note that a flight was aligned, or why it could not be, unless it has changed meanwhile."""
    where = key._asdict() | {"changed_at": changed_at}
    atlas.update(flights, where, changed_at=None, alignment_failure=failure)


def forget_alignment(atlas: Store, key: FlightKey) -> None:
    """Drop a flight's corrections, and have its photos georeferenced again."""
    _forget_corrections(atlas, in_flight(key))


def _forget_corrections(atlas: Store, which_photos: sa.ColumnElement) -> None:
    fids = select(photos.c.fid).where(which_photos)
    atlas.execute(alignments.delete().where(alignments.c.photo.in_(fids)))
    pending.mark(atlas, which_photos)


def unsettle(atlas: Store, orchard: str) -> None:
    """Forget an orchard's corrections, and have its flights aligned again at once."""
    atlas.lock_orchards(orchard)
    _forget_corrections(atlas, photos.c.orchard == orchard)
    atlas.update(flights, {"orchard": orchard}, changed_at=LONG_AGO)


def unsettle_flight(atlas: Store, key: FlightKey) -> None:
    """Forget a flight's corrections, and have it aligned again at once."""
    forget_alignment(atlas, key)
    atlas.update(flights, key._asdict(), changed_at=LONG_AGO)
