"""Connect to a Kafka topic, and create it if it is missing."""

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

# The embedded broker's cluster id starts with this.
OWN_CLUSTER_PREFIX = "ripemap"
# A new topic has this many for each broker.
PARTITIONS = 4
WEEK_MS = 7 * 24 * 3600 * 1000


class Topic:
    """A connection to one Kafka topic, which is created if it is missing and that is allowed."""

    def __init__(
        self, kafka: KafkaSettings, name: str, settings: Mapping[str, str] | None = None
    ) -> None:
        """Connect to the topic. A new one gets `settings`, or else those that photos need."""
        self.kafka, self.name = kafka, name
        self.admin = connect_admin(kafka)
        with kafka_errors(kafka), ExitStack() as on_failure:
            on_failure.callback(self.close)
            cluster = self.admin.describe_cluster()
            self.on_own_broker = cluster["cluster_id"].startswith(OWN_CLUSTER_PREFIX)
            self._may_exist = name in self.admin.list_topics()
            if not self._may_exist:
                self._create(settings or self._photo_settings(), len(cluster["brokers"]))
            self.identity = f"{cluster['cluster_id']}/{name}/{self._describe().get('topic_id')}"
            """Tells this topic from any other, even one of the same name that was made anew."""
            on_failure.pop_all()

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
