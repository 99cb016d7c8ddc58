"""A connection to an atlas in a GeoPackage file."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from ripemap_atlas.store import schema, tables
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Box, NoAtlasError, Store
from ripemap_atlas.store.geopackage_format import HEADER, register_functions, register_layers
from ripemap_common.errors import RipemapError

BUSY_TIMEOUT_S = 600
PRAGMAS = (
    # Kafka drops a photo once the atlas has it, so a power cut must not take it from the atlas.
    # On macOS only `fullfsync` empties the drive's own cache.
    "synchronous = FULL",
    "fullfsync = ON",
    # Each commit goes on from the write-ahead log into the file, so that a copy of the file alone
    # is nearly current.
    "wal_autocheckpoint = 1",
    # Each row that fires a trigger would otherwise write a journal file of its own.
    "temp_store = MEMORY",
    "cache_size = -32768",
)
CATALOGUE = sa.table("sqlite_master", sa.column("name"))
BOUNDS = ("minx", "maxx", "miny", "maxy")


def check_name(path: Path) -> None:
    if path.suffix.lower() != ".gpkg":
        raise RipemapError(f"{path}: an atlas's name must end in .gpkg, or be a postgresql:// URL")


def log_of(path: Path) -> Path:
    """Give the path of SQLite's write-ahead log, which is there while the file is in use."""
    return path.resolve().with_name(f"{path.resolve().name}-wal")


def is_read_only(path: Path) -> bool:
    return not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK))


def check_writable(path: Path) -> None:
    check_name(path)
    if path.exists() and is_read_only(path):
        raise RipemapError(f"{path}: the atlas or its folder is read-only")


class GeoPackage(Store):
    """With `write`, a missing file is created. Open an atlas through `Address.open`."""

    insertion = staticmethod(sqlite.insert)

    def __init__(self, path: Path, write: bool = False) -> None:
        self.path, self.address = path, Address(path)
        (check_writable if write else check_name)(path)
        if not write and not path.is_file():
            raise NoAtlasError(self.address)
        options = ""
        if path.exists() and is_read_only(path):
            # With no log beside it, SQLite would have to create one unless told that none can come.
            options = "?mode=ro" if log_of(path).exists() else "?immutable=1"
        self.connection = _engine(path.absolute().as_uri() + options, str(path)).connect()
        try:
            self._check_or_create(write)
        except BaseException:
            self.close()
            raise

    def _check_or_create(self, write: bool) -> None:
        if not self.count(CATALOGUE):
            if not write:
                raise NoAtlasError(self.address)
            self._create()
        if not self.count(CATALOGUE, CATALOGUE.c.name == tables.ripemap.name):
            raise RipemapError(
                f"{self.path}: not a Ripemap atlas; give the atlas a file of its own"
            )
        self.needs_upgrade = schema.needs_upgrade(self)
        if write:
            # Without a write-ahead log, readers would block the sink.
            self.connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()

    def _create(self) -> None:
        with self.writing():
            schema.create_tables(self)
            register_layers(self.connection, tables.LAYERS.values())
            self.connection.exec_driver_sql(
                f"CREATE VIRTUAL TABLE detection_extents USING rtree(id, {', '.join(BOUNDS)})"
            )

    def forbid_writing(self) -> None:
        self.connection.exec_driver_sql("PRAGMA query_only = ON")

    def copy_to(self, out: Path) -> None:
        """Write the whole atlas, as it is at this moment, to a new file."""
        source = self.connection.connection.driver_connection
        assert source is not None
        try:
            with closing(sqlite3.connect(out)) as copy:
                source.backup(copy)
        except sqlite3.DatabaseError as error:
            raise RipemapError(f"{self.path}: could not be copied: {error}") from error

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN IMMEDIATE")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN DEFERRED")

    def lock(self, *names: str) -> None:
        """Do nothing, since a transaction that writes has the whole file."""

    def claim(self, name: str, wait: bool) -> bool:
        """Always succeed, since a command that writes to a file has locked all of it."""
        return True

    def release(self, name: str) -> None:
        pass

    def reconnect(self) -> None:
        pass

    def analyze(self, table: sa.Table) -> None:
        """Do nothing, since SQLite's planner goes by the indexes alone."""

    def insert_rows(
        self, table: sa.Table, columns: Sequence[str], rows: Iterable[Sequence]
    ) -> None:
        marks = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {table.name} ({self._quoted(columns)}) VALUES ({marks})"
        try:
            with closing(self.connection.connection.cursor()) as cursor:
                cursor.executemany(sql, rows)  # type: ignore[arg-type]
        except sqlite3.DatabaseError as error:
            raise _for_the_user(error, str(self.path)) or error from None

    def ids_in_box(self, table: sa.Table, box: Box) -> sa.Select:
        name = table.name if table is tables.detection_extents else f"rtree_{table.name}_geom"
        index = sa.table(name, *map(sa.column, ("id", *BOUNDS))).c
        west, south, east, north = box
        return sa.select(index.id).where(
            index.maxx >= west, index.maxy >= south, index.minx <= east, index.miny <= north
        )

    def geometry(self, shape: shapely.Geometry | None) -> bytes | None:
        return None if shape is None else HEADER + shapely.to_wkb(shape, byte_order=1)


@lru_cache(16)
def _engine(uri: str, name: str) -> sa.Engine:
    """Make an engine that holds no connection, but keeps the statements that it has compiled."""

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            uri, BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
        )
        register_functions(connection)
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def on_error(context: Any) -> Exception | None:
        # SQLAlchemy would drop the connection at Ctrl-C, and the summary after it needs it.
        context.is_disconnect = False
        return _for_the_user(context.original_exception, name)

    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    sa.event.listen(engine, "handle_error", on_error)
    return engine


def _for_the_user(error: BaseException, name: str) -> RipemapError | None:
    """Put a fault of the file or the disk in words. A fault of Ripemap's own gives None."""
    if type(error) in (sqlite3.DatabaseError, sqlite3.OperationalError):
        return RipemapError(f"{name}: {error}")
    return None
