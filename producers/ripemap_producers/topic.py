"""A topic: making it, asking where it stands, and giving its space back."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import AuthorizationError, KafkaError, TopicAlreadyExistsError

from ripemap_schemas.errors import RipemapError
from ripemap_schemas.limits import MAX_MESSAGE_BYTES

OWN_CLUSTER_PREFIX = "ripemap"
RUN_TOPIC_PREFIX = "ripemap.run."
PARTITIONS = 4
CONNECT_TIMEOUT_MS = 10_000
WEEK_MS = 7 * 24 * 3600 * 1000

# At DEBUG the client prints payloads, and its warnings repeat the errors raised here.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


@contextmanager
def kafka_errors(bootstrap: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise RipemapError(f"Kafka at {bootstrap}: {error}") from error


class Topic:
    """Connects, and creates the topic if it is not there."""

    def __init__(
        self, bootstrap: str, name: str, settings: Mapping[str, str] | None = None
    ) -> None:
        """Without `settings`, a new topic is one for photos."""
        self.bootstrap, self.name = bootstrap, name
        try:
            self._admin = KafkaAdminClient(
                bootstrap_servers=bootstrap.split(","), bootstrap_timeout_ms=CONNECT_TIMEOUT_MS
            )
        except (KafkaError, ValueError) as error:
            raise RipemapError(
                f"no Kafka answers at {bootstrap}; check the address, or start `ripemap broker`"
            ) from error
        with kafka_errors(bootstrap):
            cluster = self._admin.describe_cluster()["cluster_id"]
            self.on_own_broker = cluster.startswith(OWN_CLUSTER_PREFIX)
            if name not in self._admin.list_topics():
                self._create(settings or self._photo_settings())
            self.identity = f"{cluster}/{name}/{self._describe().get('topic_id')}"
            """Differs between any two topics whose offsets mean different messages."""

    def _photo_settings(self) -> dict[str, str]:
        return {
            "max.message.bytes": str(MAX_MESSAGE_BYTES),
            # By its own timestamp, a replayed old flight would expire on arrival.
            "message.timestamp.type": "LogAppendTime",
            "retention.ms": str(-1 if self.on_own_broker else WEEK_MS),
        }

    def _create(self, settings: Mapping[str, str]) -> None:
        topic = {self.name: {"num_partitions": PARTITIONS, "configs": settings}}
        with suppress(TopicAlreadyExistsError, AuthorizationError):
            self._admin.create_topics(topic, wait_for_metadata=True)

    def _describe(self) -> dict:
        (description,) = self._admin.describe_topics([self.name])
        if not description["partitions"]:
            raise RipemapError(f"Kafka at {self.bootstrap}: cannot make or read topic {self.name}")
        return description

    def first_offsets(self) -> dict[int, int]:
        return self._offsets(OffsetSpec.EARLIEST)

    def end_offsets(self) -> dict[int, int]:
        return self._offsets(OffsetSpec.LATEST)

    def _offsets(self, which: OffsetSpec) -> dict[int, int]:
        with kafka_errors(self.bootstrap):
            numbers = [partition["partition_index"] for partition in self._describe()["partitions"]]
            wanted = {TopicPartition(self.name, number): which for number in numbers}
            found = self._admin.list_partition_offsets(wanted)
        return {partition.partition: answer.offset for partition, answer in found.items()}

    def holds_nothing(self) -> bool:
        """Whether this topic is empty, and any others hold only copies that `run` made."""
        with kafka_errors(self.bootstrap):
            others = set(self._admin.list_topics()) - {self.name}
        spare = all(name.startswith(("__", RUN_TOPIC_PREFIX)) for name in others)
        return spare and self.first_offsets() == self.end_offsets()

    def delete_before(self, offsets: Mapping[int, int]) -> None:
        with kafka_errors(self.bootstrap):
            self._admin.delete_records(
                {TopicPartition(self.name, p): o for p, o in offsets.items()}
            )

    def close(self) -> None:
        self._admin.close()
