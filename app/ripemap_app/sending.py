"""Send photos to Kafka, once or as they appear. A drone imports this."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from ripemap_app.photo_source import PhotoSource
from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.cache import state_folder
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_producers.delivery import PhotoProducer
from ripemap_producers.journal import Journal
from ripemap_producers.logs.live import LiveTrajectory
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.timetable import replay
from ripemap_producers.topic import Topic
from ripemap_producers.unsent import GO_ON, Unsent
from ripemap_producers.watching import Watcher
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.kafka_settings import KafkaSettings

log = logging.getLogger(__name__)


@dataclass
class SendCount:
    """How many photos Kafka has acknowledged."""

    total: int | None
    """How many there are to send, if that is known."""
    sent: int = 0
    unusable: int = 0
    """Those that were sent with a problem, for which the atlas will reject them."""


class Delivery:
    """Sends the photos of one source. Its `count` stays right however the sending ends."""

    def __init__(
        self,
        source: PhotoSource,
        message_builder: MessageBuilder,
        kafka: KafkaSettings,
        topic: str | None = None,
        progress: Progress = SILENT,
    ) -> None:
        self._source = replace(source, drone=source.drone or kafka.drone)
        self._message_builder, self._progress = message_builder, progress
        self._kafka, self._topic_name = kafka, topic or kafka.topic
        self.count: SendCount | None = None
        """None until sending starts."""

    def send_all(self) -> SendCount:
        """Send the photos that are there now. Raises at the end if some could not be sent."""
        unsent = Unsent()
        try:
            timetable = self._source.timetable()
            photos = replay(unsent.within_reach(timetable), self._source.speed)
            messages = unsent.messages_of(photos, self._message_builder)
            with closing(self._connect()) as topic, closing(PhotoProducer(topic)) as producer:
                count = self._count(producer.deliver(messages, unsent.add), len(timetable))
        except UnreachableError as error:
            raise RipemapError(f"{error}. {GO_ON}") from error
        unsent.check()
        return count

    def watch(self, state: Path | None = None, mavlink: str | None = None) -> None:
        """Send each photo that appears, until interrupted.

        The folder `state` keeps the journal of what was sent. `mavlink` is a source of live poses.
        """
        (state := state or state_folder("send")).mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal(state / "sent.db")))
            live_logs = []
            if mavlink:
                trajectory = LiveTrajectory(mavlink, state / "mavlink.db")
                live_logs.append(stack.enter_context(closing(trajectory)))
            envelope_builder = self._source.envelope_builder(*live_logs)
            log.info("Watching for photos. Ctrl-C stops it.")
            watcher = Watcher(
                self._source.places, envelope_builder, self._message_builder, journal, log.warning
            )
            self._count(watcher.deliveries(self._connect), None)

    def _connect(self) -> Topic:
        return Topic(self._kafka, self._topic_name)

    def _count(self, acknowledged: Iterator[Envelope], total: int | None) -> SendCount:
        self.count = count = SendCount(total)
        with self._progress.counting("Sent", total) as report:
            for envelope in acknowledged:
                count.sent += 1
                report(count.sent)
                if envelope.problem:
                    count.unusable += 1
                    log.warning("%s: %s", envelope.name, envelope.problem)
        return count
