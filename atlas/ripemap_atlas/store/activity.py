"""Record and read what the drones and the stream are doing, for the page's Flights tab."""

import time
from typing import Any

from sqlalchemy import func, select

from ripemap_atlas.records import FlightKey
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.photos import in_flight
from ripemap_atlas.store.tables import (
    flights,
    ledger,
    pending,
    photos,
    rejects,
    ripemap,
    tree_changes,
)

HEARTBEAT_S = 5.0
RECENT_S = 60
MOST_FLIGHTS, TRACK_PHOTOS, MOST_REJECTS, MOST_RECENT = 200, 400, 200, 5000
VERSION = select(
    ripemap.c.atlas_id,
    ripemap.c.beat_at.is_(None),
    ripemap.c.waiting,
    select(func.max(ledger.c.entry)).scalar_subquery(),
    select(func.max(tree_changes.c.number)).scalar_subquery(),
    select(func.min(pending.c.ticket)).scalar_subquery(),
    select(func.count()).select_from(flights).scalar_subquery(),
)


def beat(atlas: Store, waiting: int | None) -> None:
    """Say that the stream is alive, with so many photos waiting in Kafka; None when it stops."""
    with atlas.writing():
        atlas.update(ripemap, {}, beat_at=None if waiting is None else time.time(), waiting=waiting)


def stream_state(atlas: Store) -> dict[str, Any]:
    """Say whether a stream is writing, how far behind it is, and how fast it goes."""
    (state,) = atlas.find(ripemap)
    # The sink can be too busy to beat while it solves a long flight.
    streaming = state.beat_at is not None and time.time() - state.beat_at < 24 * HEARTBEAT_S
    latest = atlas.rows(
        select(ledger.c.recorded_at, ledger.c.delay_s)
        .order_by(ledger.c.entry.desc())
        .limit(MOST_RECENT)
    )
    since = time.time() - RECENT_S
    return {
        "streaming": streaming,
        "waiting": state.waiting if streaming else None,
        "delay_s": latest[0].delay_s if latest else None,
        "photos_per_s": round(sum(recorded_at > since for recorded_at, _ in latest) / RECENT_S, 2),
    }


def tracks(atlas: Store, orchard: str, survey: str) -> list[dict[str, Any]]:
    """Give each flight's latest positions, oldest first."""
    found = atlas.dicts(
        select(flights.c.flight, flights.c.drone)
        .filter_by(orchard=orchard, survey=survey)
        .order_by(flights.c.last_s.desc().nulls_last(), flights.c.flight)
        .limit(MOST_FLIGHTS)
    )
    for flight in found:
        rows = atlas.rows(
            select(photos.c.lon, photos.c.lat, photos.c.taken_at)
            .where(in_flight(FlightKey(orchard, survey, flight["flight"])))
            .order_by(photos.c.clock_s.desc().nulls_last())
            .limit(TRACK_PHOTOS)
        )
        flight |= {"track": [row[:2] for row in reversed(rows)], "taken_at": rows[0].taken_at}
    return found


def latest_rejects(atlas: Store) -> list[dict[str, Any]]:
    newest = select(*rejects.c["name", "reason", "drone"]).order_by(rejects.c.fid.desc())
    return atlas.dicts(newest.limit(MOST_REJECTS))


def version(atlas: Store) -> str:
    """Give a text that differs whenever anything that the dashboard shows may have."""
    return "/".join(map(str, atlas.rows(VERSION)[0]))
