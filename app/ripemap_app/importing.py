"""Send a known number of photos through the whole pipeline, as `run` and `demo` do."""

from collections.abc import Iterable

from ripemap.output import progress_bars
from ripemap_app.pipeline.background_sender import Sender
from ripemap_app.pipeline.lifecycle import running_pipeline
from ripemap_app.pipeline.supervisor import PipelineConfig
from ripemap_atlas.store import ledger
from ripemap_atlas.store.base import Store
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import OutgoingPhoto
from ripemap_producers.unsent import Unsent
from ripemap_streaming.query import PHOTOS_PER_CORE_PER_BATCH

BATCHES_SENT_AHEAD = 3


def fly(
    atlas: Store,
    plan: PipelineConfig,
    shots: Iterable[OutgoingPhoto],
    total: int,
    unsent: Unsent | None = None,
) -> None:
    """Return when each shot is in the atlas or in `unsent`; without that, raise for the latter."""
    left_out = Unsent() if unsent is None else unsent
    before = ledger.last_entry(atlas)
    with running_pipeline(atlas, plan) as pipeline, progress_bars() as bars:
        sent_bar, stored_bar = (bars.add_task(title, total=total) for title in ("Sent", "Stored"))
        sender = Sender(left_out.messages_of(shots, MessageBuilder()), pipeline.topic, left_out)
        end = None
        while end is None or not pipeline.has_reached(end):
            done = ledger.last_entry(atlas) - before
            sender.allow(done + BATCHES_SENT_AHEAD * PHOTOS_PER_CORE_PER_BATCH * pipeline.cores)
            bars.update(sent_bar, completed=sender.sent)
            bars.update(stored_bar, completed=done)
            pipeline.tick()
            if end is None and sender.is_done():
                end = pipeline.end_offsets()
    if unsent is None:
        left_out.check()
