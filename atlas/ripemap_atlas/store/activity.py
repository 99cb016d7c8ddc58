"""What the drones and the stream are doing."""

import time
from typing import Any

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.flights import IS_FLIGHT

HEARTBEAT_S = 5.0
RECENT_S = 60
MOST_FLIGHTS, TRACK_PHOTOS, MOST_REJECTS = 200, 400, 200


def beat(atlas: Store, waiting: int | None) -> None:
    """Say that the stream is alive, with so many photos waiting in Kafka; None when it stops."""
    with atlas.writing():
        atlas.execute(
            "UPDATE ripemap SET beat_at = ?, waiting = ?",
            None if waiting is None else time.time(),
            waiting,
        )


def stream_state(atlas: Store) -> dict[str, Any]:
    ((beat_at, waiting),) = atlas.rows("SELECT beat_at, waiting FROM ripemap")
    # The sink can be too busy to beat while it solves a long flight.
    streaming = beat_at is not None and time.time() - beat_at < 24 * HEARTBEAT_S
    latest = atlas.rows("SELECT recorded_at, delay_s FROM ledger ORDER BY entry DESC LIMIT 5000")
    return {
        "streaming": streaming,
        "waiting": waiting if streaming else None,
        "delay_s": latest[0]["delay_s"] if latest else None,
        "photos_per_s": round(
            sum(row["recorded_at"] > time.time() - RECENT_S for row in latest) / RECENT_S, 2
        ),
    }


def tracks(atlas: Store, orchard: str, survey: str) -> list[dict[str, Any]]:
    """Each flight's latest positions, oldest first."""
    flights = atlas.dicts(
        f"""SELECT flight, drone FROM flights WHERE orchard = ? AND survey = ?
        ORDER BY last_s DESC NULLS LAST, flight LIMIT {MOST_FLIGHTS}""",
        *(orchard, survey),
    )
    for flight in flights:
        rows = atlas.rows(
            f"""SELECT lon, lat, taken_at FROM photos WHERE {IS_FLIGHT}
            ORDER BY clock_s DESC NULLS LAST LIMIT {TRACK_PHOTOS}""",
            *(orchard, survey, flight["flight"]),
        )
        flight |= {"track": [row[:2] for row in reversed(rows)], "taken_at": rows[0]["taken_at"]}
    return flights


def latest_rejects(atlas: Store) -> list[dict[str, Any]]:
    return atlas.dicts(
        f"SELECT name, reason, drone FROM rejects ORDER BY fid DESC LIMIT {MOST_REJECTS}"
    )


def version(atlas: Store) -> str:
    """Differs whenever anything that the dashboard shows may have."""
    (row,) = atlas.rows(
        """SELECT atlas_id, beat_at IS NULL, waiting, (SELECT max(entry) FROM ledger),
        (SELECT max(number) FROM tree_changes), (SELECT min(ticket) FROM pending) FROM ripemap"""
    )
    return "/".join(map(str, row))
