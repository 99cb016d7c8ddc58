"""Publish tree updates to a compacted Kafka topic."""

from collections.abc import Iterable

from ripemap_producers.kafka_client import Producer, kafka_errors
from ripemap_producers.topic import Topic
from ripemap_schemas.kafka_settings import KafkaSettings

COMPACTED = {"cleanup.policy": "compact", "segment.ms": str(3600 * 1000)}


class TreeTopic:
    """A producer for the topic of tree updates, in which Kafka keeps each tree's latest."""

    def __init__(self, kafka: KafkaSettings, name: str) -> None:
        topic = Topic(kafka, name, COMPACTED)
        topic.close()
        self.identity, self._kafka, self._name = topic.identity, kafka, name
        with kafka_errors(kafka):
            self._producer = Producer(
                **kafka.client_options(), acks="all", batch_size=2**18, linger_ms=5
            )

    def publish(self, updates: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Send pairs of key and value. A value of None is a tombstone, which removes a tree.

        Returns only once Kafka has acknowledged them all.
        """
        with kafka_errors(self._kafka):
            for answer in [self._producer.send(self._name, value, key) for key, value in updates]:
                answer.get()

    def close(self) -> None:
        self._producer.close(timeout=0)
