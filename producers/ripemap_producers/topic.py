"""A topic: making it, asking where it stands, and giving its space back."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from ssl import SSLCertVerificationError

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import (
    AuthorizationError,
    InvalidRecordError,
    InvalidRequiredAcksError,
    InvalidTopicError,
    KafkaConnectionError,
    KafkaError,
    KafkaTimeoutError,
    NodeNotReadyError,
    SaslAuthenticationFailedError,
    TopicAlreadyExistsError,
    UnsupportedSaslMechanismError,
    UnsupportedVersionError,
)

from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_common.limits import MAX_MESSAGE_BYTES
from ripemap_producers.topic_creation import REFUSED_SETTINGS, create_topic
from ripemap_schemas.kafka_settings import KafkaSettings

OWN_CLUSTER_PREFIX = "ripemap"
PARTITIONS = 4
CONNECT_TIMEOUT_MS = 10_000
WEEK_MS = 7 * 24 * 3600 * 1000

REFUSALS = (SaslAuthenticationFailedError, UnsupportedSaslMechanismError, SSLCertVerificationError)
LASTING_ERRORS = (
    *REFUSALS,
    *REFUSED_SETTINGS,
    AuthorizationError,
    InvalidRecordError,
    InvalidRequiredAcksError,
    InvalidTopicError,
    UnsupportedVersionError,
)


class _LastRefusal(logging.Handler):
    """The client only logs why it could not connect, and raises a timeout."""

    error: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        self.error = next((a for a in record.args or () if isinstance(a, REFUSALS)), self.error)


# At DEBUG the client prints payloads, and its warnings repeat the errors raised here.
_client_log, _refusal = logging.getLogger("kafka"), _LastRefusal()
_client_log.setLevel(logging.WARNING)
_client_log.addHandler(_refusal)
_client_log.propagate = False


@contextmanager
def kafka_errors(kafka: KafkaSettings) -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise error_of(error, f"Kafka at {kafka.bootstrap}") from error


def error_of(error: Exception, about: str) -> RipemapError:
    """Only a refusal is for good."""
    if isinstance(error, KafkaConnectionError | KafkaTimeoutError | NodeNotReadyError):
        return UnreachableError(f"{about}: it does not answer ({type(error).__name__})")
    refused = isinstance(error, LASTING_ERRORS)
    return (RipemapError if refused else UnreachableError)(f"{about}: {error}")


class Producer(KafkaProducer):
    """A producer that can be closed with messages unsent. Only an acknowledgement proves delivery.

    The client's own `close`, which also runs at exit, raises a timeout from `flush` before it has
    closed anything, and so hides the error that ended the sending.
    """

    def flush(self, timeout: float | None = None) -> None:
        with suppress(KafkaTimeoutError):
            super().flush(timeout)


class Topic:
    """Connects, and creates the topic if it is not there and that is allowed."""

    def __init__(
        self, kafka: KafkaSettings, name: str, settings: Mapping[str, str] | None = None
    ) -> None:
        """Without `settings`, a new topic is one for photos."""
        self.kafka, self.name, _refusal.error = kafka, name, None
        try:
            self.admin = KafkaAdminClient(
                **kafka.client_options(), bootstrap_timeout_ms=CONNECT_TIMEOUT_MS
            )
        except (KafkaError, ValueError, OSError) as error:
            if refusal := _refusal.error:
                raise RipemapError(f"Kafka at {kafka.bootstrap}: {refusal}") from error
            raise (RipemapError if isinstance(error, ValueError) else UnreachableError)(
                f"no Kafka answers at {kafka.bootstrap}; check the address and whether it needs "
                "TLS, or start `ripemap broker`"
            ) from error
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
