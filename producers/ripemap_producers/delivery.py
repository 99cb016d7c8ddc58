"""Deliver photos to Kafka, and count one as sent only once it is acknowledged."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from kafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_common.limits import MAX_MESSAGE_BYTES
from ripemap_producers.kafka_client import Producer, error_of, kafka_errors
from ripemap_producers.topic import Topic
from ripemap_schemas.envelope import ENVELOPE_HEADER, Envelope

# The client's own buffer has no bound, and a drone has little memory. Both are judgements.
MAX_UNACKNOWLEDGED_BYTES = 16 * 2**20
MAX_UNACKNOWLEDGED_MESSAGES = 16
# The client's request timeout includes the upload, so a watcher raises it on a slow link.
FIRST_TIMEOUT_S = 60.0


class Message(NamedTuple):
    """One Kafka message: the drone is its key, the envelope its header and the JPEG its value."""

    drone: str
    envelope: Envelope
    jpeg: bytes | None


class _Unacknowledged(NamedTuple):
    envelope: Envelope
    size: int
    answer: Any
    sent_at: float


class TooLargeError(RipemapError):
    """The topic's limit is below a message's size, which is no fault of the photo."""


class PhotoProducer:
    """Sends photos to one topic, with only a few waiting for acknowledgement at a time."""

    def __init__(self, topic: Topic, timeout_s: float = 2 * FIRST_TIMEOUT_S) -> None:
        self._topic, self._timeout_s = topic, timeout_s
        # A drone may not ask for the topic's limit, so it is learnt from what is sent.
        self._largest_taken, self._smallest_refused = 0, math.inf
        self._producer = self._connect()

    def _connect(self) -> Producer:
        with kafka_errors(self._topic.kafka):
            return Producer(
                **self._topic.kafka.client_options(),
                acks="all",
                max_request_size=MAX_MESSAGE_BYTES,
                request_timeout_ms=int(1000 * self._timeout_s),
                delivery_timeout_ms=int(1000 * self._timeout_s) + 10_000,
            )

    def deliver(
        self,
        messages: Iterable[Message],
        on_too_large: Callable[[str | None, str], None] | None = None,
    ) -> Iterator[Envelope]:
        """Yield each message's envelope once Kafka has acknowledged it; raise if one is lost.

        If a message is too large for the topic, `on_too_large` is given its name and the cause,
        and the rest go on. Without that callback, `TooLargeError` is raised.
        """
        pending: deque[_Unacknowledged] = deque()
        for drone, envelope, jpeg in messages:
            header, key = envelope.to_header(), drone.encode(errors="replace")
            size = len(jpeg or b"") + len(header) + len(key)
            send = partial(self._send, envelope, size, jpeg, key, header)
            if size <= self._largest_taken:
                pending.append(send())
            else:
                # A refusal breaks the sequence of those behind it, so a new size goes alone.
                while pending:
                    yield self._acknowledged(pending.popleft())
                try:
                    yield self._try_size(size, send)
                except TooLargeError as error:
                    if not on_too_large:
                        raise
                    on_too_large(envelope.name, str(error))
            while pending and (pending[0].answer.is_done or _is_full(pending)):
                yield self._acknowledged(pending.popleft())
        while pending:
            yield self._acknowledged(pending.popleft())

    def _send(
        self, envelope: Envelope, size: int, jpeg: bytes | None, key: bytes, header: bytes
    ) -> _Unacknowledged:
        with kafka_errors(self._topic.kafka):
            answer = self._producer.send(self._topic.name, jpeg, key, [(ENVELOPE_HEADER, header)])
        return _Unacknowledged(envelope, size, answer, time.monotonic())

    def _try_size(self, size: int, send: Callable[[], _Unacknowledged]) -> Envelope:
        """Send a message that is larger than any accepted so far, and wait for the answer."""
        if size >= self._smallest_refused:
            raise self._too_large()
        try:
            envelope = self._acknowledged(send())
        except TooLargeError:
            self._smallest_refused = size
            self.close()
            self._producer = self._connect()
            raise
        self._largest_taken = size
        return envelope

    def _too_large(self) -> TooLargeError:
        return TooLargeError(
            f"too large for Kafka's topic {self._topic.name}; raise its max.message.bytes to "
            f"{MAX_MESSAGE_BYTES}, or use `ripemap send` with --shrink, --link or --upload-to"
        )

    def _acknowledged(self, message: _Unacknowledged) -> Envelope:
        """Wait for Kafka to acknowledge a message, and give its envelope."""
        lost = f"Kafka at {self._topic.kafka.bootstrap} did not take {message.envelope.name}"
        try:
            message.answer.get(self._timeout_s + 30)
        except (MessageSizeTooLargeError, RecordListTooLargeError) as error:
            raise self._too_large() from error
        except KafkaError as error:
            if time.monotonic() - message.sent_at >= self._timeout_s:
                cause = f"it has not answered for {self._timeout_s:.0f} s, or its disk is full"
                raise UnreachableError(f"{lost}: {cause}", timed_out=True) from error
            raise error_of(error, lost) from error
        return message.envelope

    def close(self) -> None:
        self._producer.close(timeout=0)


def _is_full(pending: deque[_Unacknowledged]) -> bool:
    size = sum(message.size for message in pending)
    return size > MAX_UNACKNOWLEDGED_BYTES or len(pending) > MAX_UNACKNOWLEDGED_MESSAGES
