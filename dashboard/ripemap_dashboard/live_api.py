"""Serve what changes as a stream runs: server-sent events, health and metrics."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store import activity, changes, ledger
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import NoAtlasError, Store
from ripemap_common.errors import RipemapError
from ripemap_dashboard.parameters import LARGEST_ID, Atlas

router = APIRouter(tags=["Live"])
POLL_S, KEEP_ALIVE_POLLS, TREES_AT_ONCE = 0.15, 60, 2000


@router.get("/api/events")
def events(
    request: Request,
    trees: Annotated[bool, Query(description="Send each tree, and not only `change`")] = True,
    after: Annotated[
        int, Query(ge=0, le=LARGEST_ID, description="The last event id that you have")
    ] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_ID)] = None,
) -> StreamingResponse:
    """Stream events: `tree` with a tree's latest state, `removed`, and `change` for any change."""

    async def stream() -> AsyncIterator[str]:
        number, version, idle = last_event_id or after if trees else None, None, 0
        yield "retry: 1000\n\n"
        while not request.app.state.stopping():
            now, changed = await run_in_threadpool(_poll, request.app.state.address, number)
            if changed:
                number = changed[-1].number
                yield "".join(map(_tree_event, changed))
                continue
            idle += 1
            if now != version or idle > KEEP_ALIVE_POLLS:
                yield "event: change\ndata: {}\n\n" if now != version else ": alive\n\n"
                version, idle = now, 0
            await asyncio.sleep(POLL_S)

    return StreamingResponse(
        stream(), headers={"Cache-Control": "no-store"}, media_type="text/event-stream"
    )


def _poll(address: Address, number: int | None) -> tuple[str, list[changes.Change]]:
    """Read the atlas's version, and the trees that changed after `number` unless that is None."""
    try:
        with open_atlas(address) as atlas, atlas.reading():
            # An id from the future belongs to another atlas, so this one is sent whole.
            after = number if (number or 0) <= changes.last_change(atlas) else 0
            return activity.version(atlas), [] if after is None else changes.changes_after(
                atlas, after, TREES_AT_ONCE
            )
    except RipemapError:
        return "missing", []


def _tree_event(change: changes.Change) -> str:
    gone = json.dumps({"orchard": change.orchard, "tree_id": change.tree_id})
    name, data = ("tree", change.tree.model_dump_json()) if change.tree else ("removed", gone)
    return f"id: {change.number}\nevent: {name}\ndata: {data}\n\n"


@router.get("/health")
def health(request: Request) -> dict:
    """Answer 200 unless the atlas cannot be read, and say whether a stream is writing to it."""
    try:
        with open_atlas(request.app.state.address) as atlas:
            return {"status": "ok", **activity.stream_state(atlas)}
    except NoAtlasError:
        return {"status": "ok", "streaming": False}


@router.get("/metrics")
def metrics(atlas: Atlas) -> Response:
    """Give the receipt and the stream's state in the text format of Prometheus."""
    return Response(generate_latest(_Metrics(atlas)), media_type=CONTENT_TYPE_LATEST)


class _Metrics:
    def __init__(self, atlas: Store) -> None:
        self._receipt, self._stream = ledger.receipt(atlas), activity.stream_state(atlas)

    def collect(self) -> Iterator[Metric]:
        photos = CounterMetricFamily(
            "ripemap_photos", "Messages, by what became of them", labels=["outcome"]
        )
        for outcome, count in self._receipt.model_dump(exclude={"sent"}).items():
            photos.add_metric([outcome], count)
        yield photos
        for name, key, meaning in (
            ("stream_up", "streaming", "1 while a stream is writing to the atlas"),
            ("lag_photos", "waiting", "Photos that wait in Kafka"),
            ("delay_seconds", "delay_s", "From Kafka to the atlas, for the latest photo"),
            ("photos_per_second", "photos_per_s", "Over the last minute"),
        ):
            if self._stream[key] is not None:
                yield GaugeMetricFamily(f"ripemap_{name}", meaning, float(self._stream[key]))
