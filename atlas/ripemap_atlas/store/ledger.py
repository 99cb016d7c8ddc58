"""What became of each message, committed with its evidence."""

import time
from typing import Literal

from ripemap_atlas.store.base import Store
from ripemap_schemas.evidence import Arrival, Receipt

Outcome = Literal["stored", "duplicates", "rejected"]
OF_THIS_RUN = "entry > ?1 AND (?2 IS NULL OR run = ?2)"


def has_entry(atlas: Store, source: str, arrival: Arrival) -> bool:
    sql = 'SELECT 1 FROM ledger WHERE source = ? AND "partition" = ? AND "offset" = ?'
    return bool(atlas.value(sql, source, arrival.partition, arrival.offset))


def add_entry(atlas: Store, source: str, arrival: Arrival, outcome: Outcome) -> None:
    atlas.insert(
        "ledger",
        {"outcome": [outcome]},
        source=source,
        partition=arrival.partition,
        offset=arrival.offset,
        run=arrival.evidence.envelope.run,
        name=arrival.name,
        reason=arrival.evidence.reason,
        sent_at=arrival.sent_at,
        recorded_at=time.time(),
        delay_s=arrival.sent_at and round(max(time.time() - arrival.sent_at, 0), 2),
    )


def last_entry(atlas: Store) -> int:
    return atlas.value("SELECT max(entry) FROM ledger") or 0


def receipt(atlas: Store, after_entry: int = 0, run: str | None = None) -> Receipt:
    sql = f"SELECT outcome, count(*) FROM ledger WHERE {OF_THIS_RUN} GROUP BY outcome"
    counts = dict(map(tuple, atlas.rows(sql, after_entry, run)))
    return Receipt(sent=sum(counts.values()), **counts)


def rejections(atlas: Store, after_entry: int, run: str | None) -> list[tuple[str, str]]:
    """Names and reasons."""
    sql = f"""SELECT DISTINCT name, reason FROM ledger
        WHERE {OF_THIS_RUN} AND outcome = 'rejected' ORDER BY 1"""
    return [(name, reason) for name, reason in atlas.rows(sql, after_entry, run)]
