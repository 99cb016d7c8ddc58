"""Start the broker and Spark around a pipeline, and stop them in order."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyspark.sql import SparkSession

from ripemap_app.pipeline.config import PipelineConfig
from ripemap_app.pipeline.supervisor import Pipeline
from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.broker import Broker
from ripemap_app.runtime.cache import state_folder
from ripemap_app.runtime.jars import jar_paths
from ripemap_app.runtime.spark import spark_session
from ripemap_app.runtime.workspace import scratch_in
from ripemap_atlas.store import activity
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.overview import atlas_id
from ripemap_common.errors import RipemapError
from ripemap_streaming.topic_offsets import RUN_TOPIC_PREFIX, ConsumerTopic
from ripemap_streaming.udf import ExamineUdf

# Stopping with this much left lets every part end in order.
RESERVE_BYTES = 4 * 2**20


@contextmanager
def running_pipeline(
    atlas: Store, config: PipelineConfig, progress: Progress = SILENT
) -> Iterator[Pipeline]:
    """Start Spark, the query and, if no Kafka is named, the embedded broker.

    The caller calls `tick` on the result for as long as it wants photos stored. If the block ends
    well, every answer is brought up to date. `config` must be `resolved`.
    """
    identity = atlas_id(atlas)
    workspace = atlas.address.workspace or state_folder(f"atlas-{identity}")
    topic_name = config.topic or RUN_TOPIC_PREFIX + identity
    connector, broker = jar_paths("spark", progress), None

    def check_machine() -> None:
        _check_room(workspace)
        if broker:
            broker.check()

    with scratch_in(workspace) as scratch, ExitStack() as stack, _blamed_on_a_full_disk(workspace):
        check_machine()
        if config.kafka:
            topic = ConsumerTopic(config.kafka, topic_name)
        else:
            jar_paths("broker", progress)
        log = None if config.verbose else workspace / "spark.log"

        def start_spark() -> tuple[SparkSession, ExamineUdf]:
            spark = stack.enter_context(spark_session(scratch, log, connector, config.cluster))
            return spark, ExamineUdf(
                spark, config.model_paths, config.examiner, config.float_weights_path
            )

        # Each JVM takes seconds to start, so they do it side by side.
        with ThreadPoolExecutor(1) as thread:
            started = thread.submit(start_spark)
            if not config.kafka:
                broker = stack.enter_context(Broker(workspace, config.broker_port))
                broker.wait_until_ready()
                topic = ConsumerTopic(broker.kafka, topic_name)
            pipeline = Pipeline(atlas, *started.result(), config, topic, scratch, check_machine)
        stack.callback(_stop, pipeline)
        pipeline.start()
        yield pipeline
        pipeline.finish()
        if broker and not config.has_other_senders:
            broker.discard_data = pipeline.topic.holds_nothing()


def _stop(pipeline: Pipeline) -> None:
    # Whatever stopped the pipeline may stop these too, and is the error to show.
    for step in (pipeline.stop, pipeline.topic.close, lambda: activity.beat(pipeline.atlas, None)):
        with suppress(Exception):
            step()


def _check_room(workspace: Path) -> None:
    if shutil.disk_usage(workspace).free < RESERVE_BYTES:
        raise RipemapError(
            f"{workspace.parent}: the disk is full. Nothing is lost; make room, and give the same "
            "command again"
        )


@contextmanager
def _blamed_on_a_full_disk(workspace: Path) -> Iterator[None]:
    """Report any error as a full disk, if the disk is full."""
    try:
        yield
    except Exception:
        _check_room(workspace)
        raise
