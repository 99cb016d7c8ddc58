"""Group photos into flights and surveys, the same way in whatever order they arrive."""

import time
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import select

from ripemap_atlas.records import FlightKey
from ripemap_atlas.seasons import LONGEST_GAP_IN_SEASON_S
from ripemap_atlas.store import pending
from ripemap_atlas.store.base import Row, Store, unindexed
from ripemap_atlas.store.photos import in_flight
from ripemap_atlas.store.tables import alignments, flights, photos
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags

LONGEST_GAP_S = 600
# A name that comes back on another day is another flight.
LONGEST_NAMED_GAP_S = 8 * 3600
UNDATED = "undated"
LONG_AGO = 1.0
"""As the time of a flight's last change, it has the flight solved at once."""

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


def join_flight(
    atlas: Store, orchard: str, drone: str, tags: PhotoTags, envelope: Envelope
) -> FlightKey:
    """Find or start a photo's flight. A photo that bridges two flights makes them one."""
    joined = _flights_near(atlas, orchard, drone, tags.clock_s, envelope)
    starts = [(tags.clock_s, tags.taken_at), *((row.first_s, row.first_at) for row in joined)]
    first_s, first_at = min((start for start in starts if start[1]), default=(None, None))
    ends = [tags.clock_s, *(row.last_s for row in joined)]
    if not envelope.survey:
        survey = (first_at or UNDATED)[:10]
    else:
        survey = (
            joined[0].survey if joined else _named_survey(atlas, orchard, envelope.survey, tags)
        )
    key = FlightKey(orchard, survey, envelope.flight or f"{drone} {(first_at or UNDATED)[:19]}")
    for row in joined:
        if (old := key_of(row)) != key:
            atlas.delete(flights, **old._asdict())
            if old.survey != survey:
                pending.mark(atlas, in_flight(old))
            atlas.update(photos, old._asdict(), survey=survey, flight=key.flight)
    atlas.upsert(
        flights,
        FlightKey._fields,
        **key._asdict(),
        drone=drone,
        named_flight=envelope.flight,
        named_survey=envelope.survey,
        first_at=first_at,
        first_s=first_s,
        last_s=max((end for end in ends if end is not None), default=None),
        changed_at=time.time(),
    )
    return key


def _flights_near(
    atlas: Store, orchard: str, drone: str, clock_s: float | None, envelope: Envelope
) -> list[Row]:
    names = {"orchard": orchard, "flight": envelope.flight, "survey": envelope.survey}
    gap_s = LONGEST_NAMED_GAP_S if envelope.flight else LONGEST_GAP_S
    if clock_s is None:
        near = atlas.rows(UNDATED_FLIGHTS, **names)
    else:
        near = atlas.rows(
            FLIGHTS_BETWEEN, **names, earliest=clock_s - gap_s, latest=clock_s + gap_s
        )
    return [row for row in near if envelope.flight or row.drone == drone]


def _named_survey(atlas: Store, orchard: str, name: str, tags: PhotoTags) -> str:
    """Name a new flight's survey. A name that comes back in another season gets its year."""
    dated = [row for row in atlas.find(flights, orchard=orchard, named_survey=name) if row.first_s]
    if not dated or tags.clock_s is None:
        return name
    gap_s, survey = min((abs(row.first_s - tags.clock_s), row.survey) for row in dated)
    if gap_s < LONGEST_GAP_IN_SEASON_S:
        return survey
    taken = {row.survey for row in dated}
    # Two seasons can share a calendar year, and the month then tells them apart.
    with_year, with_month = (f"{name} {str(tags.taken_at)[:length]}" for length in (4, 7))
    return with_month if with_year in taken else with_year


def regroup(atlas: Store, key: FlightKey) -> set[FlightKey]:
    """Group a flight's photos afresh, after some were removed. Returns the flights that result."""
    flight = atlas.find_one(flights, **key._asdict())
    if flight is None:
        return set()
    atlas.delete(flights, **key._asdict())
    envelope = Envelope(flight=flight.named_flight, survey=flight.named_survey and key.survey)
    remaining = select(*photos.c["fid", "drone", "tags"]).where(in_flight(key))
    keys = set()
    for photo in atlas.rows(remaining.order_by(photos.c.clock_s)):
        tags = PhotoTags.model_validate_json(photo.tags)
        keys.add(new := join_flight(atlas, key.orchard, photo.drone, tags, envelope))
        if new != key:
            atlas.update(photos, {"fid": photo.fid}, survey=new.survey, flight=new.flight)
            pending.mark_photo(atlas, photo.fid)
    for new in keys:
        atlas.update(flights, new._asdict(), named_survey=flight.named_survey)
    return keys


def key_of(row: Row) -> FlightKey:
    return FlightKey(row.orchard, row.survey, row.flight)


def flight_rows(atlas: Store, **where: str) -> Sequence[Row]:
    """Give the flights whose columns have these values, in the order of their names."""
    return atlas.rows(flights.select().filter_by(**where).order_by(*flights.primary_key))


def mark_changed(atlas: Store, key: FlightKey) -> None:
    """Note that a flight has new evidence, or forget it if its last photo has moved away."""
    if atlas.value(ANY_PHOTO, **key._asdict()):
        atlas.update(flights, key._asdict(), changed_at=time.time())
    else:
        atlas.delete(flights, **key._asdict())


def orchards_quiet_since(atlas: Store, moment: float) -> list[str]:
    return atlas.column(QUIET_ORCHARDS, moment=moment)


def unsettled(atlas: Store, orchard: str) -> list[tuple[FlightKey, float]]:
    """Give the flights that have changed since they were last solved, and when they did."""
    return [(key_of(row), row.changed_at) for row in atlas.rows(UNSETTLED, orchard=orchard)]


def mark_settled(atlas: Store, key: FlightKey, changed_at: float, failure: str | None) -> None:
    """Note that a flight was solved, or why it could not be, unless it has changed meanwhile."""
    where = key._asdict() | {"changed_at": changed_at}
    atlas.update(flights, where, changed_at=None, alignment_failure=failure)


def forget_alignment(atlas: Store, which_photos: sa.ColumnElement) -> None:
    """Drop some photos' corrections, and have the photos placed again."""
    fids = select(photos.c.fid).where(which_photos)
    atlas.execute(alignments.delete().where(alignments.c.photo.in_(fids)))
    pending.mark(atlas, which_photos)


def unsettle(atlas: Store, orchard: str) -> None:
    """Forget an orchard's corrections, and have its flights solved again at once."""
    atlas.lock(f"orchard {orchard}")
    forget_alignment(atlas, photos.c.orchard == orchard)
    atlas.update(flights, {"orchard": orchard}, changed_at=LONG_AGO)


def unsettle_flight(atlas: Store, key: FlightKey) -> None:
    forget_alignment(atlas, in_flight(key))
    atlas.update(flights, key._asdict(), changed_at=LONG_AGO)
