"""What became of each message, committed with its evidence."""

import time
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import ledger
from ripemap_schemas.evidence import Arrival, Receipt

Outcome = Literal["stored", "duplicates", "rejected"]
LAST_ENTRY = select(func.max(ledger.c.entry))


def has_entry(atlas: Store, source: str, arrival: Arrival) -> bool:
    place = {"source": source, "partition": arrival.partition, "offset": arrival.offset}
    return bool(atlas.find(ledger, **place))


def add_entry(atlas: Store, source: str, arrival: Arrival, outcome: Outcome) -> None:
    atlas.add(
        ledger,
        outcome=outcome,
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
    return atlas.value(LAST_ENTRY) or 0


def receipt(atlas: Store, after_entry: int = 0, run: str | None = None) -> Receipt:
    query = select(ledger.c.outcome, func.count()).where(_of_run(after_entry, run))
    counts = atlas.mapping(query.group_by(ledger.c.outcome))
    return Receipt(sent=sum(counts.values()), **counts)


def rejections(atlas: Store, after_entry: int, run: str | None) -> list[tuple[str, str]]:
    """Give the name and the reason of each rejected photo."""
    query = (
        select(ledger.c.name, ledger.c.reason)
        .distinct()
        .where(_of_run(after_entry, run), ledger.c.outcome == "rejected")
        .order_by(ledger.c.name)
    )
    return [(name, reason) for name, reason in atlas.rows(query)]


def _of_run(after_entry: int, run: str | None) -> sa.ColumnElement:
    return (ledger.c.entry > after_entry) & (sa.true() if run is None else ledger.c.run == run)
