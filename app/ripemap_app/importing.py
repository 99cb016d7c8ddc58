"""Import recorded photos: send them through Kafka and Spark, and end when all are in the atlas."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ripemap_app.atlas_setup import OrchardSetup, prepare_atlas
from ripemap_app.photo_source import PhotoSource
from ripemap_app.pipeline.background_sender import BackgroundSender
from ripemap_app.pipeline.config import PipelineConfig
from ripemap_app.pipeline.lifecycle import running_pipeline
from ripemap_app.progress import SILENT, Progress
from ripemap_app.summaries import RunSummary, summarise_run
from ripemap_atlas.store import ledger
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import OutgoingPhoto
from ripemap_producers.timetable import Timetable, replay
from ripemap_producers.unsent import GO_ON, Unsent
from ripemap_streaming.query import PHOTOS_PER_CORE_PER_BATCH

# A judgement: enough that Spark never waits for photos, and few on the broker's disk.
BATCHES_SENT_AHEAD = 3


class ImportResult(NamedTuple):
    """How an import ended. Show the summary first, since it holds even if `check` raises."""

    summary: RunSummary
    photo_count: int
    unsent: Unsent
    interrupted: bool = False

    def check(self) -> None:
        """Raise if a photo was not sent or did not arrive, or if none was usable."""
        self.unsent.check()
        receipt = self.summary.receipt
        if receipt.sent != self.photo_count:
            raise RipemapError(f"{self.photo_count} photos were sent, but {receipt.sent} arrived")
        if receipt.rejected == receipt.sent:
            raise RipemapError("no photo was usable")


def import_photos(
    source: PhotoSource,
    address: Address,
    orchard: OrchardSetup,
    config: PipelineConfig,
    progress: Progress = SILENT,
) -> ImportResult:
    """Store the source's photos in an atlas, which is created if need be."""
    run_id = secrets.token_hex(8)
    envelope = source.envelope.model_copy(update={"run": run_id})
    timetable = replace(source, envelope=envelope).timetable()
    config = config.resolved()
    with prepare_atlas(address, orchard, _positions_in(timetable)) as atlas:
        before, unsent, interrupted = ledger.last_entry(atlas), Unsent(), False
        photos = replay(unsent.within_reach(timetable), source.speed)
        try:
            send_and_store(atlas, config, photos, len(timetable), unsent, progress)
        except KeyboardInterrupt:
            interrupted = True
        except UnreachableError as error:
            raise RipemapError(f"{error}. {GO_ON}") from error
        summary = summarise_run(atlas, before, run_id, finished=not (interrupted or unsent))
    return ImportResult(summary, len(timetable), unsent, interrupted)


def send_and_store(
    atlas: Store,
    config: PipelineConfig,
    photos: Iterable[OutgoingPhoto],
    total: int,
    unsent: Unsent,
    progress: Progress,
) -> None:
    """Run the pipeline until each photo is in the atlas or in `unsent`."""
    before = ledger.last_entry(atlas)
    with (
        running_pipeline(atlas, config, progress) as pipeline,
        progress.counting("Sent", total) as report_sent,
        progress.counting("Stored", total) as report_stored,
    ):
        messages = unsent.messages_of(photos, MessageBuilder())
        sender = BackgroundSender(messages, pipeline.topic, unsent)
        end = None
        while end is None or not pipeline.has_reached(end):
            stored = ledger.last_entry(atlas) - before
            sender.allow(stored + BATCHES_SENT_AHEAD * PHOTOS_PER_CORE_PER_BATCH * pipeline.cores)
            report_sent(sender.sent)
            report_stored(stored)
            pipeline.tick()
            if end is None and sender.is_done():
                end = pipeline.end_offsets()


def _positions_in(timetable: Timetable) -> list[tuple[float, float]]:
    """Give the (lon, lat) of each photo that has one."""
    poses = [photo.tags.pose for _, photo in timetable if photo.tags]
    return [(pose.lon, pose.lat) for pose in poses if pose.lon is not None and pose.lat is not None]
