"""Which files Kafka has acknowledged, kept on disk through power cuts."""

import sqlite3
from pathlib import Path

from ripemap_producers.listing import Entry
from ripemap_schemas.errors import RipemapError

FORMAT = 1
TABLE = f"""PRAGMA synchronous=FULL; PRAGMA user_version={FORMAT};
CREATE TABLE IF NOT EXISTS sent (destination TEXT, url TEXT, version TEXT,
    PRIMARY KEY (destination, url)) WITHOUT ROWID"""


class Journal:
    """Losing it loses no photo: all are sent again, and the atlas knows them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._connection = sqlite3.connect(path, 60)
            if self._connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise RipemapError(f"{path}: made by a newer Ripemap; upgrade to use it")
            self._connection.executescript(TABLE)
        except sqlite3.DatabaseError as error:
            raise RipemapError(f"{path}: {error}; remove it to send every photo again") from error

    def sent_to(self, destination: str) -> dict[str, str]:
        """The version of each file, by its URL."""
        sql = "SELECT url, version FROM sent WHERE destination = ?"
        return dict(self._connection.execute(sql, [destination]))

    def add(self, destination: str, entry: Entry) -> None:
        try:
            with self._connection:
                sql = "INSERT OR REPLACE INTO sent VALUES (?, ?, ?)"
                self._connection.execute(sql, (destination, entry.url, entry.version))
        except sqlite3.DatabaseError as error:
            raise RipemapError(f"{self._path}: {error}") from error

    def close(self) -> None:
        self._connection.close()
