"""Record on disk which files Kafka has acknowledged, so that a restart does not resend them."""

from pathlib import Path

from ripemap_producers.source_files import SourceFile
from ripemap_producers.state_files import StateFile

MIGRATIONS = [
    [
        """CREATE TABLE sent (destination TEXT, url TEXT, version TEXT,
        PRIMARY KEY (destination, url)) WITHOUT ROWID"""
    ],
]


class Journal:
    """The SQLite file that lists what has been sent to each destination.

    Losing it loses no photo: all are sent again, and the atlas counts each once.
    """

    def __init__(self, path: Path) -> None:
        self._file = StateFile(path, MIGRATIONS, "every photo is sent again and counted once")
        self._connection = self._file.open()

    def sent_to(self, destination: str) -> dict[str, str]:
        """Give the version of each file that was sent to a destination, by the file's URL."""
        sql = "SELECT url, version FROM sent WHERE destination = ?"
        with self._file.errors():
            return dict(self._connection.execute(sql, [destination]))

    def add(self, destination: str, entry: SourceFile) -> None:
        """Record that Kafka has acknowledged this version of a file."""
        sql = "INSERT OR REPLACE INTO sent VALUES (?, ?, ?)"
        with self._file.errors(), self._connection:
            self._connection.execute(sql, (destination, entry.url, entry.version))

    def close(self) -> None:
        self._connection.close()
