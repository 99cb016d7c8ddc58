"""Which files Kafka has acknowledged, kept on disk through power cuts."""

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
    """Losing it loses no photo: all are sent again, and the atlas knows them."""

    def __init__(self, path: Path) -> None:
        self._file = StateFile(path, MIGRATIONS, "every photo is sent again and counted once")
        self._connection = self._file.open()

    def sent_to(self, destination: str) -> dict[str, str]:
        """The version of each file, by its URL."""
        sql = "SELECT url, version FROM sent WHERE destination = ?"
        with self._file.errors():
            return dict(self._connection.execute(sql, [destination]))

    def add(self, destination: str, entry: SourceFile) -> None:
        sql = "INSERT OR REPLACE INTO sent VALUES (?, ?, ?)"
        with self._file.errors(), self._connection:
            self._connection.execute(sql, (destination, entry.url, entry.version))

    def close(self) -> None:
        self._connection.close()
