"""The query, the sink and the deriver at work, through lost links and lost servers."""

import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession

from ripemap.output import warn
from ripemap_app.pipeline.held_partitions import HeldPartitions
from ripemap_app.pipeline.tree_updates import publish_changes
from ripemap_app.runtime.devices import float_weights, uses_gpu, with_gpus
from ripemap_app.runtime.spark import SPARK_ERRORS, Cluster
from ripemap_atlas.derive.opening import STREAM, open_atlas
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store import activity, offsets
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.cluster_deriver import ClusterDeriver
from ripemap_streaming.examining import ExaminerOptions
from ripemap_streaming.failures import cause_of, own_failure_in
from ripemap_streaming.query import PhotoQuery, read_photos
from ripemap_streaming.resuming import resume
from ripemap_streaming.sinks import record_batch
from ripemap_streaming.topic_offsets import ConsumerTopic
from ripemap_streaming.tree_topic import TreeTopic
from ripemap_streaming.udf import ExamineUdf

TICK_S, RETRY_S, KEEP_WARM_S = 0.1, 2.0, 30.0
# Spark's failures are tried again this often with no batch stored in between.
SPARK_TRIES = 5
# A command that is meant to end waits this long for a broker or a database.
SERVER_PATIENCE_S = 120.0
NOTHING_LOST = "Nothing is lost: put that right, and give the command again."
Result = TypeVar("Result")


@dataclass(frozen=True)
class PipelineConfig:
    models: Sequence[Path]
    settings: ExaminerOptions
    topic: str | None = None
    """None for one of the atlas's own, which no photo meant for another atlas can reach."""
    kafka: KafkaSettings | None = None
    """None for the embedded broker."""
    cluster: Cluster = field(default_factory=Cluster)
    float_weights: Path | None = None
    port: int | None = None
    verbose: bool = False
    trees_topic: str | None = None
    shared: bool = False
    """Others send to it, and are told the embedded broker's address."""

    def on(self, device: str, weights: Path | None) -> "PipelineConfig":
        """`device` is auto, cpu or gpu."""
        if not uses_gpu(device, self.cluster):
            return self
        return replace(
            self,
            settings=self.settings.model_copy(update={"gpu": True}),
            cluster=with_gpus(self.cluster),
            float_weights=float_weights(self.models, weights),
        )


class Pipeline:
    """Spark's thread records evidence; the caller's derives answers, in `tick`."""

    def __init__(
        self,
        atlas: Store,
        spark: SparkSession,
        examine: ExamineUdf,
        plan: PipelineConfig,
        topic: ConsumerTopic,
        scratch: Path,
        check_machine: Callable[[], None],
    ) -> None:
        self.atlas, self.topic, self._spark, self._plan = atlas, topic, spark, plan
        self._checkpoint, self._check_machine = scratch / "checkpoint", check_machine
        self._examine, self._warming = examine, threading.Thread()
        align = plan.settings.align
        self._deriver = (
            Deriver(atlas, align) if atlas.address.file else ClusterDeriver(spark, atlas, align)
        )
        self._recorded, self._running = threading.Event(), ExitStack()
        self._next_beat_at, self._failures, self._busy = 0.0, 0, False
        self._freed: dict[int, int] = {}
        self._held = HeldPartitions()
        self._query: PhotoQuery | None = None
        self._goal: dict[int, int] | None = None
        self._down_since: float | None = None

    def start(self) -> None:
        """The atlas says where to go on, so no checkpoint can ever disagree with it."""
        topic = self.topic
        self._start, notices = resume(
            self.atlas,
            topic.identity,
            topic.name,
            topic.first_offsets(),
            topic.end_offsets(),
            topic.sent_at,
        )
        for notice in notices:
            warn(notice)
        self._trees = self._open_trees_topic()
        sink = self._running.enter_context(open_atlas(self.atlas.address, write=True))

        def record(batch: DataFrame) -> None:
            record_batch(sink, topic.identity, batch)
            self._failures, self._warm_until = 0, time.monotonic() + KEEP_WARM_S
            self._recorded.set()

        shutil.rmtree(self._checkpoint, ignore_errors=True)
        self.cores = self._cores_now()
        self._warm_up()
        self._query, unread = None, self._held.unread
        if self._start.keys() - unread:
            photos = read_photos(
                self._spark, topic.kafka, topic.name, self._start, self.cores, unread
            )
            self._query = PhotoQuery(photos, self._examine, record, self._checkpoint)
            self._running.callback(self._query.stop)

    def stop(self) -> None:
        self._running.close()

    def _restart(self) -> None:
        self.stop()
        self.start()

    @property
    def _must_end(self) -> bool:
        """Whether the command ends by itself, as all do but a `stream` without --drain."""
        return self._goal is not None or not self._plan.shared

    def _open_trees_topic(self) -> TreeTopic | None:
        if not self._plan.trees_topic:
            return None
        try:
            trees = TreeTopic(self.topic.kafka, self._plan.trees_topic)
        except UnreachableError:
            raise
        except RipemapError as error:
            warn(f"No tree updates are sent. {error}")
            return None
        return self._running.enter_context(closing(trees))

    def _cores_now(self) -> int:
        """A cluster's executors join after the start."""
        return self._spark.sparkContext._jsc.sc().defaultParallelism()

    def _warm_up(self) -> None:
        """In the background. If it fails, so will the query, which then says why."""

        def load_models() -> None:
            with suppress(Exception):
                self._examine.warm_up(self._spark, self.cores)

        self._warm_until = time.monotonic() + KEEP_WARM_S
        if not self._warming.is_alive():
            self._warming = threading.Thread(target=load_models, daemon=True)
            self._warming.start()

    def tick(self) -> None:
        """Do a little work, or wait a moment for some. Raises if a part has failed for good."""
        self._patiently(self._tick)

    def _tick(self) -> None:
        self._check_machine()
        self._check_query()
        recorded = self._recorded.wait(0 if self._busy else TICK_S)
        if recorded:
            self._recorded.clear()
        self._busy = self._deriver.step() | self._publish()
        if recorded or time.monotonic() > self._next_beat_at:
            waiting = self._take_stock()
            if recorded or not waiting:
                self._down_since = None
            if not waiting and time.monotonic() > self._warm_until:
                self._warm_up()
            is_stuck = bool(waiting) and waiting <= self._held.unread
            if is_stuck and self._must_end and (error := self._held.lasting_error()):
                self._bring_up_to_date()
                raise _ending_with(str(error))
            # Trying again cuts short the batch in hand, so it is done between two batches.
            between_batches = recorded or waiting <= self._held.unread
            is_due = between_batches and self._held.release_due(self._must_end)
            if is_due or self._cores_now() >= 1.5 * self.cores:
                self._restart()

    def _check_query(self) -> None:
        """Raise whatever stopped the query, unless it can go on without one partition."""
        try:
            if self._query:
                self._query.check()
        except SPARK_ERRORS as error:
            if (failure := own_failure_in(error)) is None:
                raise
            if (partition := failure.partition) is None:
                raise failure.error from error
            stored = offsets.next_offsets(self.atlas, self.topic.identity)
            self._held.forget_passed(stored)
            if self._held.hold(partition, stored.get(partition, 0), failure.error):
                warn(f"Photos wait in Kafka, in partition {partition}: {failure.error}")
            self._restart()

    def _patiently(self, work: Callable[[], Result]) -> Result:
        """A server that is down is waited for; the photos wait in Kafka meanwhile."""
        waiting = False
        while True:
            try:
                if waiting:
                    self._reconnect()
                    warn("Going on.")
                    waiting = False
                return work()
            except UnreachableError as error:
                cause = str(error)
                self._down_since = self._down_since or time.monotonic()
                if self._must_end and time.monotonic() > self._down_since + SERVER_PATIENCE_S:
                    raise _ending_with(cause) from error
            except SPARK_ERRORS as error:
                self._failures += 1
                cause = f"Spark stopped: {cause_of(error)}"
                if self._failures == SPARK_TRIES:
                    raise _ending_with(f"{cause} (--verbose shows Spark's log)") from error
            self._check_machine()
            if not waiting:
                warn(f"Waiting to go on: {cause}")
            waiting = True
            with suppress(*SPARK_ERRORS):
                self.stop()
            time.sleep(RETRY_S)

    def _reconnect(self) -> None:
        self.atlas.reconnect()
        if not self.atlas.claim(STREAM, wait=False):
            raise UnreachableError(f"{self.atlas.address} is in use by another Ripemap command")
        lost = self.topic
        try:
            self.topic = ConsumerTopic(lost.kafka, lost.name)
        except UnreachableError as error:
            # Its own message doubts the address, which has worked until now.
            raise UnreachableError(f"Kafka at {lost.kafka.bootstrap} stopped answering") from error
        lost.close()
        self.start()

    def _publish(self) -> bool:
        return self._trees is not None and publish_changes(self.atlas, self._trees)

    def _take_stock(self) -> set[int]:
        """Give the embedded broker its space back, and report how many photos wait.

        Returns the partitions that hold photos which this command has yet to store.
        """
        stored = offsets.next_offsets(self.atlas, self.topic.identity)
        if self.topic.on_own_broker and stored != self._freed:
            self.topic.delete_before(stored)
            self._freed = stored
        ends = self.topic.end_offsets()
        activity.beat(self.atlas, sum(max(end - stored.get(p, 0), 0) for p, end in ends.items()))
        self._next_beat_at = time.monotonic() + activity.HEARTBEAT_S
        if self._held.forget_passed(stored):
            warn("Going on with the photos that waited.")
        return {p for p, end in (self._goal or ends).items() if end > stored.get(p, 0)}

    def end_offsets(self) -> dict[int, int]:
        return self._patiently(lambda: self.topic.end_offsets())

    def has_reached(self, ends: dict[int, int]) -> bool:
        """Whether all before those offsets is stored. From now on the command is meant to end."""
        self._goal = ends
        done = self._start | (self._query.offsets_done() if self._query else {})
        return all(done.get(partition, 0) >= offset for partition, offset in ends.items())

    def finish(self) -> None:
        """Bring every answer up to date with what is recorded, and say what is held back."""
        self._bring_up_to_date()
        for error in sorted(self._held.errors()):
            warn(f"Photos still wait in Kafka: {error}")

    def _bring_up_to_date(self) -> None:
        if self._query:
            self._query.stop()
        self._deriver.finish()
        while self._publish():
            pass
        self._take_stock()


def _ending_with(cause: str) -> RipemapError:
    return RipemapError(f"{cause.rstrip('.')}. {NOTHING_LOST}")
