"""Deliver photos to Kafka, and count one as sent only once it is acknowledged."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from ripemap_producers.topic import Topic, error_of, kafka_errors
from ripemap_schemas.envelope import ENVELOPE_HEADER, Envelope
from ripemap_schemas.errors import RipemapError, UnreachableError
from ripemap_schemas.limits import MAX_MESSAGE_BYTES

# The client's own buffer has no bound.
MAX_UNACKNOWLEDGED_BYTES = 16 * 2**20
MAX_UNACKNOWLEDGED_MESSAGES = 16
# The request timeout includes the upload.
FIRST_TIMEOUT_S = 60.0


class Message(NamedTuple):
    drone: str
    envelope: Envelope
    jpeg: bytes | None


class _Pending(NamedTuple):
    envelope: Envelope
    size: int
    answer: Any
    sent_at: float


class Courier:
    def __init__(self, topic: Topic, timeout_s: float = 2 * FIRST_TIMEOUT_S) -> None:
        self._topic, self._timeout_s = topic, timeout_s
        with kafka_errors(topic.kafka):
            self._producer = KafkaProducer(
                **topic.kafka.client_options(),
                acks="all",
                max_request_size=MAX_MESSAGE_BYTES,
                request_timeout_ms=int(1000 * timeout_s),
                delivery_timeout_ms=int(1000 * timeout_s) + 10_000,
            )

    def deliver(self, messages: Iterable[Message]) -> Iterator[Envelope]:
        """Yield each message's envelope once Kafka has acknowledged it; raise if one is lost."""
        pending: deque[_Pending] = deque()
        for drone, envelope, jpeg in messages:
            header, key = (ENVELOPE_HEADER, envelope.to_header()), drone.encode(errors="replace")
            with kafka_errors(self._topic.kafka):
                answer = self._producer.send(self._topic.name, jpeg, key, [header])
            pending.append(_Pending(envelope, len(jpeg or b""), answer, time.monotonic()))
            while pending and (pending[0].answer.is_done or _is_full(pending)):
                yield self._acknowledged(pending.popleft())
        while pending:
            yield self._acknowledged(pending.popleft())

    def _acknowledged(self, message: _Pending) -> Envelope:
        lost = f"{message.envelope.name} was not delivered"
        try:
            message.answer.get(self._timeout_s + 30)
        except MessageSizeTooLargeError as error:
            raise RipemapError(
                f"{lost}: Kafka refuses {message.size:,} bytes; set the topic's max.message.bytes "
                f"to {MAX_MESSAGE_BYTES}, or send links with --link or --upload-to"
            ) from error
        except KafkaError as error:
            if time.monotonic() - message.sent_at >= self._timeout_s:
                raise UnreachableError(f"{lost}: {error}", timed_out=True) from error
            raise error_of(error, lost) from error
        return message.envelope

    def close(self) -> None:
        self._producer.close(timeout=0)


def _is_full(pending: deque[_Pending]) -> bool:
    size = sum(message.size for message in pending)
    return size > MAX_UNACKNOWLEDGED_BYTES or len(pending) > MAX_UNACKNOWLEDGED_MESSAGES
