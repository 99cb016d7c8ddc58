"""Open and migrate the SQLite files in which a drone keeps its state."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ripemap_common.errors import RipemapError

LOCK_TIMEOUT_S = 60


class StateFile(NamedTuple):
    """One SQLite file, with the migrations that bring it to the latest format."""

    path: Path
    migrations: Sequence[Sequence[str]]
    """The statements that lead to each format from the one before. Only ever add to the end."""
    if_removed: str
    """What it costs the user to remove a damaged file."""

    def open(self) -> sqlite3.Connection:
        """Open the file in the latest format, making or migrating it if need be.

        A migration is one transaction, so a kill leaves the old format whole. A file of a newer
        format is refused before anything is written.
        """
        with self.errors(), ExitStack() as unless_opened:
            connection = sqlite3.connect(self.path, LOCK_TIMEOUT_S)
            unless_opened.callback(connection.close)
            # On macOS, only fullfsync reaches the disk itself.
            connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
            if self._format_of(connection) < len(self.migrations):
                self._migrate(connection)
            unless_opened.pop_all()
        return connection

    def _format_of(self, connection: sqlite3.Connection) -> int:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(self.migrations):
            raise RipemapError(
                f"{self.path}: made by a newer Ripemap (format {version}; this one reads up to "
                f"{len(self.migrations)}); upgrade to use it"
            )
        # A power cut could leave a file of the first release with its format, but no table.
        return version if connection.execute("SELECT 1 FROM sqlite_master").fetchall() else 0

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Another sender may have migrated it while this one waited for the lock.
            for migration in self.migrations[self._format_of(connection) :]:
                for statement in migration:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version={len(self.migrations)}")

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn SQLite's errors into messages. Only a damaged file is worth removing."""
        try:
            yield
        except sqlite3.OperationalError as error:
            raise RipemapError(
                f"{self.path}: {error}. No photo is lost; see that its disk has room and can be "
                "written, and give the same command again"
            ) from error
        except sqlite3.DatabaseError as error:
            raise RipemapError(f"{self.path}: {error}; remove it, and {self.if_removed}") from error
