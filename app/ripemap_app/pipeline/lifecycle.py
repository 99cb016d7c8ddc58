"""Start the broker and Spark around a pipeline, and stop them in order."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyspark.sql import SparkSession

from ripemap_app.pipeline.supervisor import Pipeline, PipelineConfig
from ripemap_app.runtime.broker import Broker
from ripemap_app.runtime.cache import state_folder
from ripemap_app.runtime.jars import jar_paths
from ripemap_app.runtime.spark import spark_session
from ripemap_app.runtime.workspace import scratch_in, workspace_beside
from ripemap_atlas.store import activity
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.overview import atlas_id
from ripemap_common.errors import RipemapError
from ripemap_streaming.topic_offsets import RUN_TOPIC_PREFIX, ConsumerTopic
from ripemap_streaming.udf import ExamineUdf

# Stopping with this much left lets every part end in order.
RESERVE_BYTES = 4 * 2**20


@contextmanager
def running_pipeline(atlas: Store, plan: PipelineConfig) -> Iterator[Pipeline]:
    file, identity = atlas.address.file, atlas_id(atlas)
    workspace = workspace_beside(file) if file else state_folder(f"atlas-{identity}")
    topic_name = plan.topic or RUN_TOPIC_PREFIX + identity
    connector, broker = jar_paths("spark"), None

    def check_machine() -> None:
        _check_room(workspace)
        if broker:
            broker.check()

    with scratch_in(workspace) as scratch, ExitStack() as stack, _blamed_on_a_full_disk(workspace):
        check_machine()
        if plan.kafka:
            topic = ConsumerTopic(plan.kafka, topic_name)
        else:
            jar_paths("broker")
        log = None if plan.verbose else workspace / "spark.log"

        def start_spark() -> tuple[SparkSession, ExamineUdf]:
            spark = stack.enter_context(spark_session(scratch, log, connector, plan.cluster))
            return spark, ExamineUdf(spark, plan.models, plan.settings, plan.float_weights)

        # Each JVM takes seconds to start, so they do it side by side.
        with ThreadPoolExecutor(1) as thread:
            started = thread.submit(start_spark)
            if not plan.kafka:
                broker = stack.enter_context(Broker(workspace, plan.port))
                broker.wait_until_ready()
                topic = ConsumerTopic(broker.kafka, topic_name)
            pipeline = Pipeline(atlas, *started.result(), plan, topic, scratch, check_machine)
        stack.callback(_stop, pipeline)
        pipeline.start()
        yield pipeline
        pipeline.finish()
        if broker and not plan.shared:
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
    try:
        yield
    except Exception:
        _check_room(workspace)
        raise
