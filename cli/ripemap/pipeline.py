"""Broker, Spark, query and atlas, started and stopped together for `run` and `stream`."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from ripemap.broker import Broker
from ripemap.jars import jar_paths
from ripemap.output import warn
from ripemap.publishing import publish_changes
from ripemap.spark import local_spark
from ripemap.workspace import scratch_in, workspace_of
from ripemap_atlas.deriving import Deriver
from ripemap_atlas.store import activity, ledger
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_atlas.store.overview import atlas_id
from ripemap_atlas.store.recording import record
from ripemap_producers.topic import RUN_TOPIC_PREFIX, Topic
from ripemap_producers.tree_topic import TreeTopic
from ripemap_schemas.evidence import Arrival
from ripemap_streaming.examining import Settings
from ripemap_streaming.query import PhotoQuery, batch_photos, read_photos
from ripemap_streaming.udf import examine_udf

TICK_S = 0.1


@dataclass(frozen=True)
class Plan:
    models: Sequence[Path]
    settings: Settings
    topic: str | None = None
    """None for one of the atlas's own, which no photo meant for another atlas can reach."""
    bootstrap: str | None = None
    port: int | None = None
    verbose: bool = False
    trees_topic: str | None = None
    shared: bool = False
    """Others are told the embedded broker's address."""


class Pipeline:
    """Spark's thread records evidence; the caller's derives answers, in `tick`."""

    def __init__(
        self,
        atlas: GeoPackage,
        sink: GeoPackage,
        topic: Topic,
        broker: Broker | None,
        trees: TreeTopic | None,
        align: bool,
    ) -> None:
        self.atlas, self.topic, self._sink, self._broker = atlas, topic, sink, broker
        self.deriver = Deriver(atlas, align)
        self._recorded = threading.Event()
        self._start = self._resume_offsets()
        self._trees, self._next_beat_at = trees, 0.0
        self._freed: dict[int, int] = {}

    def _resume_offsets(self) -> dict[int, int]:
        """The atlas says where to go on, so no checkpoint can ever disagree with it."""
        first = self.topic.first_offsets()
        wanted = ledger.next_offsets(self.atlas, self.topic.identity, first)
        for partition, offset in wanted.items():
            if offset < first[partition]:
                warn(
                    f"Kafka has deleted offsets {offset} to {first[partition] - 1} of "
                    f"{self.topic.name}, partition {partition}, which this atlas never read. "
                    "Send those photos again."
                )
        return {p: max(offset, wanted.get(p, 0)) for p, offset in first.items()}

    def start(self, spark: SparkSession, plan: Plan, checkpoint: Path) -> PhotoQuery:
        self.batch_photos = batch_photos(spark)
        photos = read_photos(spark, self.topic.bootstrap, self.topic.name, self._start)
        examine = examine_udf(spark, plan.models, plan.settings)
        self._query = PhotoQuery(photos, examine, self._record, checkpoint)
        return self._query

    def _record(self, arrivals: list[Arrival]) -> None:
        record(self._sink, self.topic.identity, arrivals)
        self._recorded.set()

    def tick(self) -> None:
        """Do a little work, or wait a moment for some. Raises if any part has failed."""
        if self._broker:
            self._broker.check()
        self._query.check()
        busy = self.deriver.step() | self._publish()
        if self._recorded.wait(0 if busy else TICK_S) or time.monotonic() > self._next_beat_at:
            self._recorded.clear()
            self._free_space()
            self._beat()

    def _publish(self) -> bool:
        return self._trees is not None and publish_changes(self.atlas, self._trees)

    def _beat(self) -> None:
        done = self._start | ledger.next_offsets(self.atlas, self.topic.identity, self._start)
        ends = self.topic.end_offsets()
        activity.beat(self.atlas, sum(max(end - done.get(p, 0), 0) for p, end in ends.items()))
        self._next_beat_at = time.monotonic() + activity.HEARTBEAT_S

    def _free_space(self) -> None:
        stored = ledger.next_offsets(self.atlas, self.topic.identity, self._start)
        if self.topic.on_own_broker and stored != self._freed:
            self.topic.delete_before(stored)
            self._freed = stored

    def has_reached(self, offsets: dict[int, int]) -> bool:
        done = self._start | self._query.offsets_done()
        return all(done.get(partition, 0) >= offset for partition, offset in offsets.items())

    def finish(self) -> None:
        self._query.stop()
        self._free_space()
        self.deriver.finish()
        while self._publish():
            pass


@contextmanager
def running_pipeline(atlas: GeoPackage, plan: Plan) -> Iterator[Pipeline]:
    workspace = workspace_of(atlas.path)
    topic_name = plan.topic or RUN_TOPIC_PREFIX + atlas_id(atlas)
    connector = jar_paths("spark")
    with scratch_in(workspace) as scratch, ExitStack() as stack:
        broker = None
        if plan.bootstrap:
            topic = stack.enter_context(closing(Topic(plan.bootstrap, topic_name)))
        else:
            jar_paths("broker")
        sink = stack.enter_context(GeoPackage(atlas.path, write=True))
        starting = local_spark(
            scratch, None if plan.verbose else workspace / "spark.log", connector
        )
        # Each JVM takes seconds to start, so they do it side by side.
        with ThreadPoolExecutor(1) as thread:
            session = thread.submit(stack.enter_context, starting)
            if not plan.bootstrap:
                broker = stack.enter_context(Broker(workspace, plan.port))
                broker.wait_until_ready()
                topic = stack.enter_context(closing(Topic(broker.bootstrap, topic_name)))
            trees = (
                stack.enter_context(closing(TreeTopic(topic.bootstrap, plan.trees_topic)))
                if plan.trees_topic
                else None
            )
            pipeline = Pipeline(atlas, sink, topic, broker, trees, plan.settings.align)
            spark = session.result()
        stack.callback(pipeline.start(spark, plan, scratch / "checkpoint").stop)
        stack.callback(activity.beat, atlas, None)
        yield pipeline
        pipeline.finish()
        if broker and not plan.shared:
            broker.discard_data = topic.holds_nothing()
