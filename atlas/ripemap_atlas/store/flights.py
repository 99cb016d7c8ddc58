"""Group photos into flights and surveys, the same way in whatever order they arrive."""

import time

from ripemap_atlas.store import pending
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.photo import PhotoTags

LONGEST_GAP_S = 600
UNDATED = "undated"


def join_flight(
    atlas: GeoPackage, orchard: str, drone: str, tags: PhotoTags, envelope: Envelope
) -> tuple[str, str]:
    """The photo's flight and survey. A photo that bridges two flights makes them one."""
    if envelope.flight:
        joined = atlas.rows(
            "SELECT * FROM flights WHERE orchard = ? AND flight = ?", orchard, envelope.flight
        )
    else:
        joined = atlas.rows(
            f"""SELECT * FROM flights WHERE orchard = ?1 AND drone = ?2 AND named_flight IS NULL
            AND named_survey IS ?3 AND (?4 IS NULL AND last_s IS NULL
                OR last_s >= ?4 - {LONGEST_GAP_S} AND first_s <= ?4 + {LONGEST_GAP_S})""",
            *(orchard, drone, envelope.survey, tags.clock_s),
        )
    starts = [(tags.clock_s, tags.taken_at), *((row["first_s"], row["first_at"]) for row in joined)]
    first_s, first_at = min((start for start in starts if start[1]), default=(None, None))
    ends = [tags.clock_s, *(row["last_s"] for row in joined)]
    survey = envelope.survey or (first_at or UNDATED)[:10]
    flight = envelope.flight or " ".join(
        filter(None, (drone, (first_at or UNDATED)[:19], envelope.survey))
    )
    for row in joined:
        if (row["flight"], row["survey"]) != (flight, survey):
            atlas.execute(
                "DELETE FROM flights WHERE orchard = ? AND flight = ?", orchard, row["flight"]
            )
            if row["survey"] != survey:
                pending.mark(atlas, "orchard = ? AND flight = ?", orchard, row["flight"])
            atlas.execute(
                "UPDATE photos SET flight = ?, survey = ? WHERE orchard = ? AND flight = ?",
                *(flight, survey, orchard, row["flight"]),
            )
    atlas.upsert(
        "flights",
        ("orchard", "flight"),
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


def mark_changed(atlas: GeoPackage, orchard: str, flight: str) -> None:
    """Note that a flight has new evidence, or forget it if its last photo has moved away."""
    where = "WHERE orchard = ?1 AND flight = ?2"
    atlas.execute(f"UPDATE flights SET changed_at = ?3 {where}", orchard, flight, time.time())
    atlas.execute(
        f"DELETE FROM flights {where} AND NOT EXISTS (SELECT 1 FROM photos {where})",
        orchard,
        flight,
    )
