"""Child processes that cannot outlive Ripemap, even after kill -9."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# However Ripemap ends, the pipe on standard input closes, and this script kills the group.
WATCHDOG = 'exec 3<&0; (trap "" TERM; read _ <&3; kill -9 0) & exec "$@" 3<&- </dev/null'


class Child:
    """A child process whose output goes to `log`.

    It has its own session, so that Ctrl-C reaches only Ripemap, which stops it in order.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path, folder: Path | None = None
    ) -> None:
        self.log = log
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", WATCHDOG, "sh", *command],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def status(self, wait_s: float | None = 0) -> int | None:
        """Give the exit status, or None if it still runs after `wait_s`. None waits to the end."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(wait_s)
        return None

    def stop(self, grace_s: float = 0) -> None:
        """Kill the process and its own children, after giving it `grace_s` to end by itself."""
        if grace_s and self.status() is None:
            self._process.terminate()
            self.status(grace_s)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()
