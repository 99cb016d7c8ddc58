"""Decide where in a topic a stream starts, from what the atlas has read and what Kafka holds."""

from collections.abc import Callable

from ripemap_atlas.store import ledger
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.offsets import Offsets, advance, next_offsets, sources
from ripemap_atlas.store.rejects import save_reject


def resume(
    atlas: Store,
    source: str,
    topic: str,
    first: Offsets,
    end: Offsets,
    sent_at: Callable[[int, int], float | None] = lambda *_: None,
) -> tuple[dict[int, int], list[str]]:
    """Give the offsets at which to start, and the notices for the operator.

    `source` is the topic's identity, and `first` and `end` bound what Kafka holds. The start is
    saved in the atlas, and messages that Kafka deleted unread are recorded as rejects.

    `sent_at` gives the timestamp that Kafka now has at a partition and offset.
    """
    notices = []
    with atlas.writing():
        wanted = next_offsets(atlas, source)
        earlier = sources(atlas)
        if not wanted and any(f"/{topic}/" in other for other in earlier) and first != end:
            notices.append(
                f"This atlas last read {topic} on another broker, or before the topic was made "
                "anew, so it is read from its start."
            )
        for partition, offset in list(wanted.items()):
            if offset < first.get(partition, 0):
                notices.append(
                    _record_loss(atlas, source, topic, partition, offset, first[partition])
                )
            elif offset > end.get(partition, offset) or _message_differs(
                atlas, source, partition, offset - 1, sent_at
            ):
                notices.append(
                    f"Kafka has gone back in time: {topic}, partition {partition}, no longer has "
                    f"what this atlas read at offset {offset - 1}. It is read again."
                )
                # Those offsets will now mean other photos.
                ledger.forget_offsets(atlas, source, partition)
                del wanted[partition]
        start = {p: max(offset, wanted.get(p, 0)) for p, offset in first.items()}
        advance(atlas, source, start)
    return start, notices


def _message_differs(
    atlas: Store, source: str, partition: int, offset: int, sent_at: Callable
) -> bool:
    """Say whether Kafka now has another message at an offset than the atlas read there."""
    then = ledger.sent_at(atlas, source, partition, offset)
    now = sent_at(partition, offset) if then else None
    return then is not None and now is not None and abs(now - then) > 1e-3


def _record_loss(
    atlas: Store, source: str, topic: str, partition: int, start: int, end: int
) -> str:
    """Record a range of offsets that Kafka deleted unread, and give the notice of it."""
    name = f"{topic}, partition {partition}, offsets {start} to {end - 1}"
    reason = (
        "Kafka deleted them before this atlas had read them all. The stream goes on after them. "
        "Send that flight again; photos that are stored already do not count twice."
    )
    key = f"{source}/{partition}/{start}"
    save_reject(
        atlas, key, name=name, reason=reason, topic=topic, partition=partition, offset=start
    )
    return f"{name}: {reason}"
