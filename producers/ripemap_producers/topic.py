"""A topic: making it, asking where it stands, and giving its space back."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress

from kafka.errors import (
    AuthorizationError,
    TopicAlreadyExistsError,
)

from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_common.limits import MAX_MESSAGE_BYTES
from ripemap_producers.kafka_client import connect_admin, kafka_errors
from ripemap_producers.topic_creation import create_topic
from ripemap_schemas.kafka_settings import KafkaSettings

OWN_CLUSTER_PREFIX = "ripemap"
PARTITIONS = 4
WEEK_MS = 7 * 24 * 3600 * 1000


class Topic:
    """Connects, and creates the topic if it is not there and that is allowed."""

    def __init__(
        self, kafka: KafkaSettings, name: str, settings: Mapping[str, str] | None = None
    ) -> None:
        """Without `settings`, a new topic is one for photos."""
        self.kafka, self.name = kafka, name
        self.admin = connect_admin(kafka)
        with kafka_errors(kafka), ExitStack() as unless_whole:
            unless_whole.callback(self.close)
            cluster = self.admin.describe_cluster()
            self.on_own_broker = cluster["cluster_id"].startswith(OWN_CLUSTER_PREFIX)
            self._may_exist = name in self.admin.list_topics()
            if not self._may_exist:
                self._create(settings or self._photo_settings(), len(cluster["brokers"]))
            self.identity = f"{cluster['cluster_id']}/{name}/{self._describe().get('topic_id')}"
            """Differs between any two topics whose offsets mean different messages."""
            unless_whole.pop_all()

    def _photo_settings(self) -> dict[str, str]:
        return {
            "max.message.bytes": str(MAX_MESSAGE_BYTES),
            # By its own timestamp, a replayed old flight would expire on arrival.
            "message.timestamp.type": "LogAppendTime",
            "retention.ms": str(-1 if self.on_own_broker else WEEK_MS),
        }

    def _create(self, settings: Mapping[str, str], brokers: int) -> None:
        with suppress(AuthorizationError):
            with suppress(TopicAlreadyExistsError):
                create_topic(self.admin, self.name, settings, PARTITIONS * brokers, brokers)
            self._may_exist = True
            self.admin.wait_for_topics([self.name])

    def _describe(self) -> dict:
        (description,) = self.admin.describe_topics([self.name])
        if not description["partitions"]:
            # A broker may not yet know of a topic that was just made, or that it had before.
            raise (UnreachableError if self._may_exist else RipemapError)(
                f"Kafka at {self.kafka.bootstrap}: cannot make or read topic {self.name}; "
                "ask its operator for the topic, and for the right to use it"
            )
        return description

    def close(self) -> None:
        self.admin.close()
