"""Supervise the streaming query and the deriver, and restart them after a failure."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession

from ripemap_app.pipeline.config import PipelineConfig
from ripemap_app.pipeline.paused_partitions import PausedPartitions
from ripemap_app.pipeline.tree_updates import publish_changes
from ripemap_app.runtime.spark import SPARK_ERRORS
from ripemap_atlas.derive.opening import STREAM, open_atlas
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store import activity, offsets
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_streaming.cluster_deriver import ClusterDeriver
from ripemap_streaming.failures import cause_of, own_failure_in
from ripemap_streaming.query import PhotoQuery, read_photos
from ripemap_streaming.resuming import resume
from ripemap_streaming.sinks import record_batch
from ripemap_streaming.topic_offsets import ConsumerTopic
from ripemap_streaming.tree_topic import TreeTopic
from ripemap_streaming.udf import ExamineUdf

log = logging.getLogger(__name__)
# These figures are judgements. `tick` waits this long for a batch, and pauses between retries.
TICK_S, RETRY_S = 0.1, 2.0
# While idle, the workers are given a task this often, so that they keep their models loaded.
KEEP_WARM_S = 30.0
# The query is started again, with larger batches, once the cluster has grown by this factor.
GROWTH_TO_RESTART = 1.5
# Spark's failures are tried again this often with no batch stored in between.
SPARK_TRIES = 5
# A command that is meant to end waits this long for a broker or a database.
SERVER_PATIENCE_S = 120.0
NOTHING_LOST = "Nothing is lost: put that right, and give the command again."
Result = TypeVar("Result")


class Pipeline:
    """Turns the photos in a topic into an atlas's answers.

    Two threads share the work. Spark's examines each batch and records it as evidence. The caller's
    derives answers from that, publishes tree updates and deals with failures, each time that it
    calls `tick`. There are three kinds of failure:

    - A server is unreachable: it is waited for, and the query starts again.
    - Spark stops: the query starts again, a few times at most.
    - A photo cannot be examined for now: its partition is paused, and the others go on.
    """

    def __init__(
        self,
        atlas: Store,
        spark: SparkSession,
        examine: ExamineUdf,
        config: PipelineConfig,
        topic: ConsumerTopic,
        scratch: Path,
        check_machine: Callable[[], None],
    ) -> None:
        """`check_machine` raises if the disk is full or the embedded broker has stopped."""
        self.atlas, self.topic = atlas, topic
        self._spark, self._examine, self._config = spark, examine, config
        self._checkpoint, self._check_machine = scratch / "checkpoint", check_machine
        align = config.examiner.align
        self._deriver = (
            Deriver(atlas, align) if atlas.address.file else ClusterDeriver(spark, atlas, align)
        )
        # What `start` opens, and `stop` closes.
        self._open_parts = ExitStack()
        self._query: PhotoQuery | None = None
        self._warming = threading.Thread()
        # How far the work has come. Each dict gives an offset for each partition.
        self._batch_recorded = threading.Event()
        self._has_work = False
        self._next_beat_at = 0.0
        self._deleted_before: dict[int, int] = {}
        self._stop_at: dict[int, int] | None = None
        # What is failing.
        self._paused = PausedPartitions()
        self._spark_failures = 0
        self._down_since: float | None = None

    def start(self) -> None:
        """Start the query at the offsets that the atlas holds.

        Spark's own checkpoint is deleted, so that it can never disagree with the atlas.
        """
        topic = self.topic
        self._start_offsets, notices = resume(
            self.atlas,
            topic.identity,
            topic.name,
            topic.first_offsets(),
            topic.end_offsets(),
            topic.sent_at,
        )
        for notice in notices:
            log.warning(notice)
        self._trees = self._open_trees_topic()
        sink = self._open_parts.enter_context(open_atlas(self.atlas.address, write=True))

        def record(batch: DataFrame) -> None:
            record_batch(sink, topic.identity, batch)
            self._spark_failures, self._warm_until = 0, time.monotonic() + KEEP_WARM_S
            self._batch_recorded.set()

        shutil.rmtree(self._checkpoint, ignore_errors=True)
        self.cores = self._current_cores()
        self._warm_up()
        self._query, unread = None, self._paused.unread
        if self._start_offsets.keys() - unread:
            photos = read_photos(
                self._spark, topic.kafka, topic.name, self._start_offsets, self.cores, unread
            )
            self._query = PhotoQuery(photos, self._examine, record, self._checkpoint)
            self._open_parts.callback(self._query.stop)

    def stop(self) -> None:
        self._open_parts.close()

    def _restart(self) -> None:
        self.stop()
        self.start()

    @property
    def _must_end(self) -> bool:
        """Whether the command ends by itself, as all do but a `stream` without --drain."""
        return self._stop_at is not None or not self._config.has_other_senders

    def _open_trees_topic(self) -> TreeTopic | None:
        if not self._config.trees_topic:
            return None
        try:
            trees = TreeTopic(self.topic.kafka, self._config.trees_topic)
        except UnreachableError:
            raise
        except RipemapError as error:
            log.warning("No tree updates are sent. %s", error)
            return None
        return self._open_parts.enter_context(closing(trees))

    def _current_cores(self) -> int:
        """Count the cluster's cores, which grow as executors join after the start."""
        return self._spark.sparkContext._jsc.sc().defaultParallelism()

    def _warm_up(self) -> None:
        """Have the workers load the models, in the background.

        If that fails, so will the query, which then says why.
        """

        def load_models() -> None:
            with suppress(Exception):
                self._examine.warm_up(self._spark, self.cores)

        self._warm_until = time.monotonic() + KEEP_WARM_S
        if not self._warming.is_alive():
            self._warming = threading.Thread(target=load_models, daemon=True)
            self._warming.start()

    def tick(self) -> None:
        """Do a little work, or wait a moment for some. Raises if a part has failed for good."""
        self._retrying(self._tick)

    def _tick(self) -> None:
        self._check_machine()
        self._check_query()
        recorded = self._batch_recorded.wait(0 if self._has_work else TICK_S)
        if recorded:
            self._batch_recorded.clear()
        self._has_work = self._deriver.step() | self._publish()
        if not recorded and time.monotonic() <= self._next_beat_at:
            return
        waiting = self._update_backlog()
        if recorded or not waiting:
            self._down_since = None
        if not waiting and time.monotonic() > self._warm_until:
            self._warm_up()
        only_paused_wait = waiting <= self._paused.unread
        if waiting and only_paused_wait and self._must_end:
            self._give_up_if_hopeless()
        # Trying a paused partition again cuts short the batch in hand, so it waits for a gap.
        between_batches = recorded or only_paused_wait
        retry_is_due = between_batches and self._paused.release_due(self._must_end)
        if retry_is_due or self._current_cores() >= GROWTH_TO_RESTART * self.cores:
            self._restart()

    def _give_up_if_hopeless(self) -> None:
        """Finish the answers and raise, if no paused partition is worth waiting for."""
        if error := self._paused.lasting_error():
            self._bring_up_to_date()
            raise _ending_with(str(error))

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
            self._paused.forget_passed(stored)
            if self._paused.pause(partition, stored.get(partition, 0), failure.error):
                log.warning("Photos wait in Kafka, in partition %d: %s", partition, failure.error)
            self._restart()

    def _retrying(self, work: Callable[[], Result]) -> Result:
        """Do some work, and reconnect and try again for as long as a failure may pass.

        The photos wait in Kafka meanwhile.
        """
        waiting = False
        while True:
            try:
                if waiting:
                    self._reconnect()
                    log.info("Going on.")
                    waiting = False
                return work()
            except UnreachableError as error:
                cause = str(error)
                self._down_since = self._down_since or time.monotonic()
                if self._must_end and time.monotonic() > self._down_since + SERVER_PATIENCE_S:
                    raise _ending_with(cause) from error
            except SPARK_ERRORS as error:
                self._spark_failures += 1
                cause = f"Spark stopped: {cause_of(error)}"
                if self._spark_failures == SPARK_TRIES:
                    raise _ending_with(f"{cause} (--verbose shows Spark's log)") from error
            self._check_machine()
            if not waiting:
                log.warning("Waiting to go on: %s", cause)
            waiting = True
            with suppress(*SPARK_ERRORS):
                self.stop()
            time.sleep(RETRY_S)

    def _reconnect(self) -> None:
        """Connect to the atlas and to Kafka again, and start the query."""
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
        """Publish some tree updates, and say whether there were any."""
        return self._trees is not None and publish_changes(self.atlas, self._trees)

    def _update_backlog(self) -> set[int]:
        """Delete stored photos from the embedded broker, and tell the atlas how many wait.

        Returns the partitions that hold photos which this command has yet to store.
        """
        stored = offsets.next_offsets(self.atlas, self.topic.identity)
        if self.topic.on_own_broker and stored != self._deleted_before:
            self.topic.delete_before(stored)
            self._deleted_before = stored
        ends = self.topic.end_offsets()
        activity.beat(self.atlas, sum(max(end - stored.get(p, 0), 0) for p, end in ends.items()))
        self._next_beat_at = time.monotonic() + activity.HEARTBEAT_S
        if self._paused.forget_passed(stored):
            log.info("Going on with the photos that waited.")
        return {p for p, end in (self._stop_at or ends).items() if end > stored.get(p, 0)}

    def end_offsets(self) -> dict[int, int]:
        """Give the offset after the last photo that each partition now has."""
        return self._retrying(lambda: self.topic.end_offsets())

    def has_reached(self, ends: dict[int, int]) -> bool:
        """Say whether every photo before those offsets is stored.

        From the first call, the command counts as one that must end, so it waits only so long.
        """
        self._stop_at = ends
        done = self._start_offsets | (self._query.offsets_done() if self._query else {})
        return all(done.get(partition, 0) >= offset for partition, offset in ends.items())

    def finish(self) -> None:
        """Bring every answer up to date with what is recorded, and say what still waits."""
        self._bring_up_to_date()
        for error in sorted(self._paused.errors()):
            log.warning("Photos still wait in Kafka: %s", error)

    def _bring_up_to_date(self) -> None:
        if self._query:
            self._query.stop()
        self._deriver.finish()
        while self._publish():
            pass
        self._update_backlog()


def _ending_with(cause: str) -> RipemapError:
    return RipemapError(f"{cause.rstrip('.')}. {NOTHING_LOST}")
