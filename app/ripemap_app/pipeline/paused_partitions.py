"""The Kafka partitions that are left unread, because a photo in each cannot be examined now."""

from time import monotonic
from typing import NamedTuple

from ripemap_common.errors import RipemapError, UnreachableError

# Each try starts the query again, so tries grow rare and cost the other drones little.
FIRST_RETRY_S, LAST_RETRY_S = 4.0, 300.0
# A command that is meant to end tries a photo's link again for this long. All are judgements.
LINK_PATIENCE_S = 25.0


class _Pause(NamedTuple):
    error: RipemapError
    offset: int
    """The first offset that was not stored when it failed."""
    since: float
    failed_at: float


class PausedPartitions:
    """Keeps track of the partitions that are left unread, and of when to try each again.

    A drone writes to one partition, so most of a fleet goes on past one drone's trouble.
    """

    def __init__(self) -> None:
        self._pauses: dict[int, _Pause] = {}
        self.unread: set[int] = set()

    def pause(self, partition: int, offset: int, error: RipemapError) -> bool:
        """Leave a partition unread. Returns whether it was being stored until now."""
        now, before = monotonic(), self._pauses.get(partition)
        self._pauses[partition] = _Pause(error, offset, before.since if before else now, now)
        self.unread.add(partition)
        return before is None

    def forget_passed(self, stored: dict[int, int]) -> bool:
        """Forget the partitions of which more has been stored. Returns whether there were any."""
        passed = [
            partition
            for partition, pause in self._pauses.items()
            if partition not in self.unread and stored.get(partition, 0) > pause.offset
        ]
        for partition in passed:
            del self._pauses[partition]
        return bool(passed)

    def release_due(self, must_end: bool) -> bool:
        """Let each partition be read again once its pause is over. Returns whether any was."""
        due = set()
        for partition in self.unread:
            pause = self._pauses[partition]
            wait_s = min(FIRST_RETRY_S + pause.failed_at - pause.since, LAST_RETRY_S)
            if monotonic() > pause.failed_at + wait_s and not (must_end and _is_lasting(pause)):
                due.add(partition)
        self.unread -= due
        return bool(due)

    def lasting_error(self) -> RipemapError | None:
        """Give the first partition's error, once no unread one is worth waiting for."""
        pauses = [self._pauses[partition] for partition in sorted(self.unread)]
        return pauses[0].error if pauses and all(map(_is_lasting, pauses)) else None

    def errors(self) -> set[str]:
        return {str(pause.error) for pause in self._pauses.values()}


def _is_lasting(pause: _Pause) -> bool:
    """Say whether waiting is no longer likely to cure the error."""
    may_pass = isinstance(pause.error, UnreachableError)
    return not may_pass or pause.failed_at - pause.since > LINK_PATIENCE_S
