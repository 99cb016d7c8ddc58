"""Deliver photos to Kafka, and count one as sent only once it is acknowledged."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from ripemap_producers.topic import Topic, kafka_errors
from ripemap_schemas.envelope import ENVELOPE_HEADER, Envelope
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.limits import MAX_MESSAGE_BYTES

# The client's own buffer has no bound.
MAX_UNACKNOWLEDGED_BYTES = 16 * 2**20
MAX_UNACKNOWLEDGED_MESSAGES = 16
# The request timeout includes the upload.
REQUEST_TIMEOUT_MS = 120_000


class Message(NamedTuple):
    drone: str
    envelope: Envelope
    jpeg: bytes | None


class _Pending(NamedTuple):
    envelope: Envelope
    size: int
    answer: Any


def deliver(messages: Iterable[Message], topic: Topic) -> Iterator[Envelope]:
    """Yield each message's envelope once Kafka has acknowledged it; raise if one is lost."""
    with kafka_errors(topic.bootstrap):
        producer = KafkaProducer(
            bootstrap_servers=topic.bootstrap.split(","),
            acks="all",
            max_request_size=MAX_MESSAGE_BYTES,
            request_timeout_ms=REQUEST_TIMEOUT_MS,
            delivery_timeout_ms=REQUEST_TIMEOUT_MS + 30_000,
        )
        pending: deque[_Pending] = deque()
        try:
            for drone, envelope, jpeg in messages:
                header = ENVELOPE_HEADER, envelope.to_header()
                answer = producer.send(topic.name, jpeg, drone.encode(errors="replace"), [header])
                pending.append(_Pending(envelope, len(jpeg or b""), answer))
                while pending and (pending[0].answer.is_done or _is_full(pending)):
                    yield _acknowledged(pending.popleft())
            while pending:
                yield _acknowledged(pending.popleft())
        finally:
            producer.close(timeout=0)


def _is_full(pending: deque[_Pending]) -> bool:
    size = sum(message.size for message in pending)
    return size > MAX_UNACKNOWLEDGED_BYTES or len(pending) > MAX_UNACKNOWLEDGED_MESSAGES


def _acknowledged(message: _Pending) -> Envelope:
    try:
        message.answer.get()
    except MessageSizeTooLargeError as error:
        raise RipemapError(
            f"{message.envelope.name} was not delivered: Kafka refuses {message.size:,} bytes; "
            f"set the topic's max.message.bytes to {MAX_MESSAGE_BYTES}"
        ) from error
    except KafkaError as error:
        raise RipemapError(f"{message.envelope.name} was not delivered: {error}") from error
    return message.envelope
