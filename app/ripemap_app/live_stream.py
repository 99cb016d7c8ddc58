"""Store the photos that others send to Kafka, as they arrive."""

import logging
import re
from contextlib import suppress
from dataclasses import replace

from ripemap_app.atlas_setup import OrchardSetup, prepare_atlas
from ripemap_app.pipeline.config import PipelineConfig
from ripemap_app.pipeline.lifecycle import running_pipeline
from ripemap_app.progress import SILENT, Progress
from ripemap_app.summaries import RunSummary, summarise_run
from ripemap_atlas.store import ledger
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError
from ripemap_schemas.envelope import DEFAULT_TOPIC

log = logging.getLogger(__name__)
BUCKET_OR_FOLDER = re.compile(r"\w+://[^/]+|file:///\w")


def stream_photos(
    address: Address,
    orchard: OrchardSetup,
    config: PipelineConfig,
    drain: bool = False,
    progress: Progress = SILENT,
) -> RunSummary:
    """Store photos until interrupted or, with `drain`, until those that wait now are stored."""
    for url in config.examiner.link_prefixes:
        if not BUCKET_OR_FOLDER.match(url):
            raise RipemapError(
                f"--allow-links {url}: name a bucket or folder, as in s3://farm/photos"
            )
    topic = config.topic or (config.kafka.topic if config.kafka else DEFAULT_TOPIC)
    config = replace(config, topic=topic, has_other_senders=True).resolved()
    with prepare_atlas(address, orchard) as atlas:
        before = ledger.last_entry(atlas)
        with running_pipeline(atlas, config, progress) as pipeline, suppress(KeyboardInterrupt):
            bootstrap = pipeline.topic.kafka.bootstrap
            log.info("Waiting for photos: ripemap send PHOTOS --bootstrap %s", bootstrap)
            end = pipeline.end_offsets()
            with progress.counting("Received") as report:
                while not (drain and pipeline.has_reached(end)):
                    pipeline.tick()
                    report(ledger.last_entry(atlas) - before)
        return summarise_run(atlas, before)
