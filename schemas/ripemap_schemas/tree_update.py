"""Define a tree's latest state, as the event stream and the topic of tree updates carry it."""

import json
from typing import Literal

from pydantic import Field

from ripemap_schemas.photo import Record

DEFAULT_TREES_TOPIC = "ripemap.trees"
Status = Literal["ready", "nearly", "not_ready", "no_fruit", "unclear", "picked", "not_seen"]


class TreeUpdate(Record):
    """A tree as last seen. A later update replaces an earlier one whole."""

    version: Literal[1] = 1
    orchard: str
    tree_id: str
    row: str | None
    block: str | None
    position: int | None
    variety: str | None
    lon: float
    lat: float
    status: Status
    note: str | None
    fruit: float | None = Field(description="Seen on the sides flown; null is unknown")
    ripe_share: float | None
    views: int
    confidence: float | None
    seen_at: str | None
    survey: str | None
    fruit_low: float | None = Field(
        default=None, description="With fruit_high, a 90% interval of the fruit that could be seen"
    )
    fruit_high: float | None = None
    ripe_share_low: float | None = Field(
        default=None, description="With ripe_share_high, a 90% interval of the ripe share"
    )
    ripe_share_high: float | None = None
    fallen: float | None = Field(
        default=None, description="On the ground around the tree, and not counted in fruit"
    )


def tree_key(orchard: str, tree_id: str) -> bytes:
    """Give the Kafka key of a tree's updates: its orchard and its id, as a JSON array."""
    return json.dumps([orchard, tree_id], separators=(",", ":")).encode()
