"""A connection to an atlas in a GeoPackage file."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any, Self

from ripemap_atlas.store.geopackage_format import creation_script, register_functions
from ripemap_atlas.store.layout import FORMAT, INNER_TABLES, LAYERS
from ripemap_schemas.errors import RipemapError

BUSY_TIMEOUT_S = 600


def check_name(path: Path) -> None:
    if path.suffix.lower() != ".gpkg":
        raise RipemapError(f"{path}: an atlas's name must end in .gpkg")


class GeoPackage:
    """One thread at a time may use it. With `write`, a missing atlas is created."""

    def __init__(self, path: Path, write: bool = False) -> None:
        self.path = path
        check_name(path)
        if not write and not path.is_file():
            raise RipemapError(f"{path}: no such atlas; `ripemap run` makes one")
        with self._errors():
            self._connection = sqlite3.connect(
                path, BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            register_functions(self._connection)
            if write and not self.value("SELECT count(*) FROM sqlite_master"):
                self._create()
            self._check_format()
            if write:
                # Without WAL readers block the sink; without FULL, Kafka may drop a photo that
                # a power cut then takes from the atlas.
                self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")

    def _create(self) -> None:
        identity = f"INSERT INTO ripemap VALUES ({FORMAT}, '{secrets.token_hex(6)}', NULL, NULL);"
        script = creation_script(LAYERS) + INNER_TABLES + identity
        self._connection.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")

    def _check_format(self) -> None:
        if not self.value("SELECT count(*) FROM sqlite_master WHERE name = 'ripemap'"):
            raise RipemapError(
                f"{self.path}: not a Ripemap atlas; give the atlas a file of its own"
            )
        if self.value("SELECT format FROM ripemap") > FORMAT:
            raise RipemapError(f"{self.path}: made by a newer Ripemap; upgrade to open it")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            raise RipemapError(f"{self.path}: {error}") from error

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        if self._connection.in_transaction:
            yield
            return
        with self._errors(), self._connection:
            self._connection.execute(f"BEGIN {kind}")
            yield

    def writing(self) -> AbstractContextManager[None]:
        """A transaction: all of it is stored, or none."""
        return self._transaction("IMMEDIATE")

    def reading(self) -> AbstractContextManager[None]:
        """Queries within it all see the same moment."""
        return self._transaction("DEFERRED")

    def stop_reading(self) -> None:
        """End `reading` early: SQLite cannot turn a stale read into a write."""
        self._connection.commit()

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def execute_many(self, sql: str, rows: Any) -> None:
        self._connection.executemany(sql, rows)

    def rows(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        return self.execute(sql, *values).fetchall()

    def dicts(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        return [dict(row) for row in self.execute(sql, *values)]

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, columns: Mapping[str, Sequence], **constants: Any) -> None:
        """Add rows, given by column; `constants` are the same in each."""
        if columns:
            values = zip(*columns.values(), *map(repeat, constants.values()), strict=False)
            self.execute_many(_insertion(table, [*columns, *constants]), values)

    def upsert(self, table: str, key: Sequence[str], **values: Any) -> None:
        changes = ", ".join(f'"{column}" = excluded."{column}"' for column in values)
        conflict = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
        self.execute(f"{_insertion(table, list(values))} {conflict}", *values.values())

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def _insertion(table: str, columns: Sequence[str]) -> str:
    names = ", ".join(f'"{column}"' for column in columns)
    return f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))})"
