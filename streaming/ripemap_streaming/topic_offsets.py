"""Ask Kafka which offsets a topic holds, and delete the messages that have been stored."""

from collections.abc import Mapping

from kafka import KafkaConsumer, TopicPartition
from kafka.admin import OffsetSpec

from ripemap_common.errors import UnreachableError
from ripemap_producers.kafka_client import CONNECT_TIMEOUT_MS, kafka_errors
from ripemap_producers.topic import Topic

# `run` sends photos through a topic of its own, named by this and the atlas's id.
RUN_TOPIC_PREFIX = "ripemap.run."


class ConsumerTopic(Topic):
    """A topic as the stream sees it, with the offsets that a sender has no need of."""

    def first_offsets(self) -> dict[int, int]:
        """Give the offset of the oldest message that Kafka still has, by partition."""
        return self._offsets(OffsetSpec.EARLIEST)

    def end_offsets(self) -> dict[int, int]:
        """Give the offset that the next message will get, by partition."""
        return self._offsets(OffsetSpec.LATEST)

    def _offsets(self, which: OffsetSpec) -> dict[int, int]:
        with kafka_errors(self.kafka):
            description = self._describe()
            if not self.identity.endswith(f"/{description.get('topic_id')}"):
                raise UnreachableError(
                    f"Kafka at {self.kafka.bootstrap}: {self.name} was made anew"
                )
            numbers = [partition["partition_index"] for partition in description["partitions"]]
            wanted = {TopicPartition(self.name, number): which for number in numbers}
            found = self.admin.list_partition_offsets(wanted)
        return {partition.partition: answer.offset for partition, answer in found.items()}

    def sent_at(self, partition: int, offset: int) -> float | None:
        """Give a message's timestamp in seconds, or None if the message is gone."""
        if offset < self.first_offsets().get(partition, offset + 1):
            return None
        place = TopicPartition(self.name, partition)
        options = {"max_partition_fetch_bytes": 1, "consumer_timeout_ms": CONNECT_TIMEOUT_MS}
        with (
            kafka_errors(self.kafka),
            KafkaConsumer(**self.kafka.client_options(), **options) as reader,
        ):
            reader.assign([place])
            reader.seek(place, offset)
            message = next(reader, None)
        return message.timestamp / 1000 if message and message.offset == offset else None

    def holds_nothing(self) -> bool:
        """Say whether this topic is empty, and any others hold only copies that `run` made."""
        with kafka_errors(self.kafka):
            others = set(self.admin.list_topics()) - {self.name}
        spare = all(name.startswith(("__", RUN_TOPIC_PREFIX)) for name in others)
        return spare and self.first_offsets() == self.end_offsets()

    def delete_before(self, offsets: Mapping[int, int]) -> None:
        """Delete each partition's messages before the given offset."""
        with kafka_errors(self.kafka):
            self.admin.delete_records({TopicPartition(self.name, p): o for p, o in offsets.items()})
