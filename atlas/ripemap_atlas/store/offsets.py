"""Where in each topic to go on reading.

It moves only once a whole batch is recorded. What is read twice is known by the ledger.
"""

from collections.abc import Mapping

from ripemap_atlas.store import tables
from ripemap_atlas.store.base import Store

Offsets = Mapping[int, int]
"""By partition."""


def next_offsets(atlas: Store, source: str) -> dict[int, int]:
    """Give the first offset of each partition that the atlas has not recorded."""
    return {row.partition: row.next_offset for row in atlas.find(tables.offsets, source=source)}


def advance(atlas: Store, source: str, offsets: Offsets) -> None:
    """Note that everything before these offsets is recorded."""
    with atlas.writing():
        for partition, offset in offsets.items():
            key = {"source": source, "partition": partition}
            atlas.upsert(tables.offsets, list(key), **key, next_offset=offset)


def sources(atlas: Store) -> list[str]:
    """Give every topic that the atlas has read from."""
    return [row.source for row in atlas.find(tables.offsets)]
