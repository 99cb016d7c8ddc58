"""Where in each topic to go on reading.

It moves only once a whole batch is recorded. What is read twice is known by the ledger.
"""

from collections.abc import Callable, Mapping

from ripemap_atlas.store import tables
from ripemap_atlas.store.base import Store

Offsets = Mapping[int, int]
"""By partition."""


def next_offsets(atlas: Store, source: str) -> dict[int, int]:
    return {row.partition: row.next_offset for row in atlas.find(tables.offsets, source=source)}


def advance(atlas: Store, source: str, offsets: Offsets) -> None:
    with atlas.writing():
        for partition, offset in offsets.items():
            key = {"source": source, "partition": partition}
            atlas.upsert(tables.offsets, list(key), **key, next_offset=offset)


def resume(
    atlas: Store,
    source: str,
    topic: str,
    first: Offsets,
    end: Offsets,
    sent_at: Callable[[int, int], float | None] = lambda *_: None,
) -> tuple[dict[int, int], list[str]]:
    """Where to start, given what Kafka holds; and what the operator must be told.

    `sent_at` gives the timestamp that Kafka now has at a partition and offset.
    """
    notices = []
    with atlas.writing():
        wanted = next_offsets(atlas, source)
        earlier = [row.source for row in atlas.find(tables.offsets)]
        if not wanted and any(f"/{topic}/" in other for other in earlier) and first != end:
            notices.append(
                f"This atlas last read {topic} on another broker, or before the topic was made "
                "anew, so it is read from its start."
            )
        for partition, offset in list(wanted.items()):
            if offset < first.get(partition, 0):
                notices.append(
                    _note_loss(atlas, source, topic, partition, offset, first[partition])
                )
            elif offset > end.get(partition, offset) or _is_another(
                atlas, source, partition, offset - 1, sent_at
            ):
                notices.append(
                    f"Kafka has gone back in time: {topic}, partition {partition}, no longer has "
                    f"what this atlas read at offset {offset - 1}. It is read again."
                )
                # Those offsets will now mean other photos.
                atlas.update(tables.ledger, {"source": source, "partition": partition}, source=None)
                del wanted[partition]
        start = {p: max(offset, wanted.get(p, 0)) for p, offset in first.items()}
        advance(atlas, source, start)
    return start, notices


def _is_another(atlas: Store, source: str, partition: int, offset: int, sent_at: Callable) -> bool:
    entry = atlas.find_one(tables.ledger, source=source, partition=partition, offset=offset)
    if entry is None or not entry.sent_at:
        return False
    now = sent_at(partition, offset)
    return now is not None and abs(now - entry.sent_at) > 1e-3


def _note_loss(atlas: Store, source: str, topic: str, partition: int, start: int, end: int) -> str:
    name = f"{topic}, partition {partition}, offsets {start} to {end - 1}"
    reason = (
        "Kafka deleted them before this atlas had read them all. The stream goes on after them. "
        "Send that flight again; photos that are stored already do not count twice."
    )
    place = {"topic": topic, "partition": partition, "offset": start}
    key = f"{source}/{partition}/{start}"
    atlas.upsert(tables.rejects, ["reject_key"], reject_key=key, name=name, reason=reason, **place)
    return f"{name}: {reason}"
