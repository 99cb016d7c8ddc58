"""Recover the cause of a failure from what Spark raises, which has an executor's error as text."""

import re
from contextlib import suppress
from typing import NamedTuple

from py4j.protocol import Py4JNetworkError

from ripemap_common.errors import RipemapError, UnreachableError

PARTITION_NOTE = "In Kafka partition"
OWN_ERROR = re.compile(
    rf"^\s*{re.escape(RipemapError.__module__)}\.(\w+): (.*)(?:\n\s*{PARTITION_NOTE} (\d+))?",
    re.MULTILINE,
)
ANY_ERROR = re.compile(r"^\s*(?:Caused by)?:? ?[\w.]*?(\w*(?:Error|Exception): .*)", re.MULTILINE)
LONGEST_CAUSE = 300
JAVA_ENDED = "its Java process has ended, most likely because memory ran out"


class Failure(NamedTuple):
    """An error that Ripemap raised on an executor, rebuilt on the driver."""

    error: RipemapError
    partition: int | None
    """The Kafka partition of the message that was being examined, if one was."""


def own_failure_in(error: BaseException) -> Failure | None:
    """Find the error that Ripemap itself raised on an executor, if that stopped the job."""
    found = OWN_ERROR.findall(_text_of(error))
    if not found:
        return None
    # A traceback ends with the error that wraps the others.
    kind, message, partition = found[-1]
    own = UnreachableError if kind == UnreachableError.__name__ else RipemapError
    return Failure(own(message), int(partition) if partition else None)


def cause_of(error: BaseException) -> str:
    """Give the deepest cause of one of Spark's errors, in one line."""
    if isinstance(error, ConnectionError | Py4JNetworkError):
        return JAVA_ENDED
    text = _text_of(error)
    if "Python worker exited unexpectedly" in text:
        return "a worker process died, most likely because memory ran out"
    causes = ANY_ERROR.findall(text) or [f"{type(error).__name__}: {text}"]
    return " ".join(causes[-1].split())[:LONGEST_CAUSE]


def _text_of(error: BaseException) -> str:
    # A Java error asks the JVM for its text, and the JVM may be gone.
    with suppress(Exception):
        return str(error)
    return JAVA_ENDED
