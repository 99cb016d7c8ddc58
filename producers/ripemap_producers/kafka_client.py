"""Wrap kafka-python, so that its failures become messages that say whether to try again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    UnsupportedSaslMechanismError,
    UnsupportedVersionError,
)

from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_producers.topic_creation import REFUSED_SETTINGS
from ripemap_schemas.kafka_settings import KafkaSettings

CONNECT_TIMEOUT_MS = 10_000
REFUSALS = (SaslAuthenticationFailedError, UnsupportedSaslMechanismError, SSLCertVerificationError)
# Trying again does not mend these.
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
    """Keeps the last refused login or certificate that the client logged.

    The client only logs why it could not connect, and raises a timeout.
    """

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
    """Turn the client's errors into Ripemap's own, with the broker's address in the message."""
    try:
        yield
    except (KafkaError, OSError) as error:
        raise error_of(error, f"Kafka at {kafka.bootstrap}") from error


def error_of(error: Exception, about: str) -> RipemapError:
    """Give a `RipemapError` for a refusal, and an `UnreachableError` for what may pass."""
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


def connect_admin(kafka: KafkaSettings) -> KafkaAdminClient:
    """Connect an admin client, or raise an error that says why that failed."""
    _refusal.error = None
    try:
        return KafkaAdminClient(**kafka.client_options(), bootstrap_timeout_ms=CONNECT_TIMEOUT_MS)
    except (KafkaError, ValueError, OSError) as error:
        if refusal := _refusal.error:
            raise RipemapError(f"Kafka at {kafka.bootstrap}: {refusal}") from error
        raise (RipemapError if isinstance(error, ValueError) else UnreachableError)(
            f"no Kafka answers at {kafka.bootstrap}; check the address and whether it needs "
            "TLS, or start `ripemap broker`"
        ) from error
