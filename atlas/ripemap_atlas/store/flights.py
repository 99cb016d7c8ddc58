"""Group photos into flights and surveys, the same way in whatever order they arrive."""

import time

from ripemap_atlas.store import pending
from ripemap_atlas.store.base import Row, Store
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags

LONGEST_GAP_S = 600
# A name that comes back on another day is another flight.
LONGEST_NAMED_GAP_S = 8 * 3600
UNDATED = "undated"
IS_FLIGHT = "orchard = ?1 AND survey = ?2 AND flight = ?3"
FlightKey = tuple[str, str, str]


def join_flight(
    atlas: Store, orchard: str, drone: str, tags: PhotoTags, envelope: Envelope
) -> tuple[str, str]:
    """The photo's flight and survey. A photo that bridges two flights makes them one."""
    gap_s = LONGEST_NAMED_GAP_S if envelope.flight else LONGEST_GAP_S
    joined = atlas.rows(
        """SELECT * FROM flights WHERE orchard = ?1 AND named_flight IS ?2 AND named_survey IS ?3
        AND (?2 IS NOT NULL OR drone = ?4)
        AND (?5 IS NULL AND last_s IS NULL OR last_s >= ?5 - ?6 AND first_s <= ?5 + ?6)""",
        *(orchard, envelope.flight, envelope.survey, drone, tags.clock_s, gap_s),
    )
    starts = [(tags.clock_s, tags.taken_at), *((row["first_s"], row["first_at"]) for row in joined)]
    first_s, first_at = min((start for start in starts if start[1]), default=(None, None))
    ends = [tags.clock_s, *(row["last_s"] for row in joined)]
    survey = envelope.survey or (first_at or UNDATED)[:10]
    flight = envelope.flight or f"{drone} {(first_at or UNDATED)[:19]}"
    for row in joined:
        if (old := key_of(row)) != (orchard, survey, flight):
            atlas.execute(f"DELETE FROM flights WHERE {IS_FLIGHT}", *old)
            if row["survey"] != survey:
                pending.mark(atlas, IS_FLIGHT, *old)
            renaming = f"UPDATE photos SET survey = ?4, flight = ?5 WHERE {IS_FLIGHT}"
            atlas.execute(renaming, *old, survey, flight)
    atlas.upsert(
        "flights",
        ("orchard", "survey", "flight"),
        orchard=orchard,
        flight=flight,
        drone=drone,
        survey=survey,
        named_flight=envelope.flight,
        named_survey=envelope.survey,
        first_at=first_at,
        first_s=first_s,
        last_s=max((end for end in ends if end is not None), default=None),
        changed_at=time.time(),
    )
    return flight, survey


def key_of(row: Row) -> FlightKey:
    return row["orchard"], row["survey"], row["flight"]


def mark_changed(atlas: Store, key: FlightKey) -> None:
    """Note that a flight has new evidence, or forget it if its last photo has moved away."""
    atlas.execute(f"UPDATE flights SET changed_at = ?4 WHERE {IS_FLIGHT}", *key, time.time())
    if not atlas.value(f"SELECT 1 FROM photos WHERE {IS_FLIGHT} LIMIT 1", *key):
        atlas.execute(f"DELETE FROM flights WHERE {IS_FLIGHT}", *key)


def orchards_quiet_since(atlas: Store, moment: float) -> list[str]:
    sql = "SELECT DISTINCT orchard FROM flights WHERE changed_at <= ?"
    return [row[0] for row in atlas.rows(sql, moment)]


def unsettled(atlas: Store, orchard: str) -> list[tuple[FlightKey, float]]:
    """The flights that have changed since they were last solved, and when they did."""
    sql = "SELECT * FROM flights WHERE changed_at IS NOT NULL AND +orchard = ? ORDER BY changed_at"
    rows = atlas.rows(sql, orchard)
    return [(key_of(row), row["changed_at"]) for row in rows]


def mark_settled(atlas: Store, key: FlightKey, changed_at: float) -> None:
    """Unless the flight has changed again meanwhile."""
    with atlas.writing():
        atlas.execute(
            f"UPDATE flights SET changed_at = NULL WHERE {IS_FLIGHT} AND changed_at = ?4",
            *key,
            changed_at,
        )


def unsettle(atlas: Store, orchard: str) -> None:
    """Forget an orchard's corrections, and have its flights solved again at once."""
    atlas.lock(f"orchard {orchard}")
    atlas.execute(
        "DELETE FROM alignments WHERE photo IN (SELECT fid FROM photos WHERE orchard = ?)", orchard
    )
    atlas.execute("UPDATE flights SET changed_at = 1 WHERE orchard = ?", orchard)
    pending.mark(atlas, "orchard = ?", orchard)


def positions(atlas: Store, orchard: str) -> list[tuple[float, float]]:
    return [
        (lon, lat)
        for lon, lat in atlas.rows("SELECT lon, lat FROM photos WHERE orchard = ?", orchard)
    ]
