"""Send a known number of photos through the whole pipeline, as `run` and `demo` do."""

from collections.abc import Iterable

from ripemap.output import progress_bars
from ripemap.pipeline import Plan, running_pipeline
from ripemap.sending import Sender
from ripemap_atlas.store import ledger
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_producers.delivery import Message

BATCHES_SENT_AHEAD = 3


def fly(atlas: GeoPackage, plan: Plan, messages: Iterable[Message], total: int) -> None:
    """Returns when every message is in the atlas."""
    before = ledger.last_entry(atlas)
    with running_pipeline(atlas, plan) as pipeline, progress_bars() as bars:
        sent_bar, stored_bar = (bars.add_task(title, total=total) for title in ("Sent", "Stored"))
        sender = Sender(messages, pipeline.topic)
        end = None
        while end is None or not pipeline.has_reached(end):
            done = ledger.last_entry(atlas) - before
            sender.allow(done + BATCHES_SENT_AHEAD * pipeline.batch_photos)
            bars.update(sent_bar, completed=sender.sent)
            bars.update(stored_bar, completed=done)
            pipeline.tick()
            if end is None and sender.is_done():
                end = pipeline.topic.end_offsets()
