"""The ledger, which says what became of each Kafka message: stored, duplicate or rejected."""

import time
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import ledger
from ripemap_schemas.examined import Receipt, ReceivedPhoto

Outcome = Literal["stored", "duplicates", "rejected"]
LAST_ENTRY = select(func.max(ledger.c.entry))


def has_entry(atlas: Store, source: str, received: ReceivedPhoto) -> bool:
    """Say whether this very message was recorded before, as it is after a restart."""
    place = {"source": source, "partition": received.partition, "offset": received.offset}
    return bool(atlas.find(ledger, **place))


def add_entry(atlas: Store, source: str, received: ReceivedPhoto, outcome: Outcome) -> None:
    atlas.add(
        ledger,
        outcome=outcome,
        source=source,
        partition=received.partition,
        offset=received.offset,
        run=received.examined.envelope.run,
        name=received.name,
        reason=received.examined.reason,
        sent_at=received.sent_at,
        recorded_at=time.time(),
        delay_s=received.sent_at and round(max(time.time() - received.sent_at, 0), 2),
    )


def last_entry(atlas: Store) -> int:
    """Give the number of the ledger's latest entry, or 0 if it has none."""
    return atlas.value(LAST_ENTRY) or 0


def receipt(atlas: Store, after_entry: int = 0, run: str | None = None) -> Receipt:
    """Count the outcomes of the messages after an entry, of one run or of all."""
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


def sent_at(atlas: Store, source: str, partition: int, offset: int) -> float | None:
    """Give the timestamp that Kafka had for a message when the atlas read it."""
    entry = atlas.find_one(ledger, source=source, partition=partition, offset=offset)
    return entry.sent_at if entry else None


def forget_offsets(atlas: Store, source: str, partition: int) -> None:
    """Keep a partition's entries in the receipt, but let its offsets stand for other messages."""
    atlas.update(ledger, {"source": source, "partition": partition}, source=None)
