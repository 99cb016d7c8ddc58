"""A connection to an atlas in a GeoPackage file."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import shapely

from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import NoAtlasError, Store
from ripemap_atlas.store.geopackage_format import HEADER, creation_script, register_functions
from ripemap_atlas.store.layout import FORMAT, INNER_TABLES, LAYERS
from ripemap_schemas.errors import RipemapError

BUSY_TIMEOUT_S = 600
EXTENTS = "CREATE VIRTUAL TABLE detection_extents USING rtree(id, minx, maxx, miny, maxy);"


def check_name(path: Path) -> None:
    if path.suffix.lower() != ".gpkg":
        raise RipemapError(f"{path}: an atlas's name must end in .gpkg, or be a postgresql:// URL")


class GeoPackage(Store):
    def __init__(self, path: Path, write: bool = False) -> None:
        self.path, self.address = path, Address(path)
        check_name(path)
        if not write and not path.is_file():
            raise NoAtlasError(self.address)
        with self._errors():
            self._connection = sqlite3.connect(
                path, BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            register_functions(self._connection)
            if not self.value("SELECT count(*) FROM sqlite_master"):
                if not write:
                    raise NoAtlasError(self.address)
                self._create()
            self._check_format()
            if write:
                # Without WAL readers block the sink; without FULL, Kafka may drop a photo that
                # a power cut then takes from the atlas.
                self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
                # Each row that fires a trigger would otherwise write a journal file of its own.
                self._connection.executescript("PRAGMA temp_store=MEMORY; PRAGMA cache_size=-32768")

    def _create(self) -> None:
        identity = f"INSERT INTO ripemap VALUES ({FORMAT}, '{secrets.token_hex(6)}', NULL, NULL);"
        script = creation_script(LAYERS) + INNER_TABLES + EXTENTS + identity
        self._connection.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")

    def _check_format(self) -> None:
        if not self.value("SELECT count(*) FROM sqlite_master WHERE name = 'ripemap'"):
            raise RipemapError(
                f"{self.path}: not a Ripemap atlas; give the atlas a file of its own"
            )
        super()._check_format()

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
        return self._transaction("IMMEDIATE")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("DEFERRED")

    def stop_reading(self) -> None:
        self._connection.commit()

    def lock(self, *names: str) -> None:
        """Nothing to do: a transaction that writes has the whole file."""

    def claim(self, name: str, wait: bool) -> bool:
        """A command that writes to a file has locked all of it."""
        return True

    def release(self, name: str) -> None:
        pass

    def reconnect(self) -> None:
        pass

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def execute_many(self, sql: str, rows: Iterable[Sequence]) -> None:
        self._connection.executemany(sql, rows)

    def ids_in_box(self, table: str) -> str:
        index = table if table == "detection_extents" else f"rtree_{table}_geom"
        return f"SELECT id FROM {index} WHERE maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?"

    def geometry(self, shape: shapely.Geometry | None) -> bytes | None:
        return None if shape is None else HEADER + shapely.to_wkb(shape, byte_order=1)

    def close(self) -> None:
        self._connection.close()
