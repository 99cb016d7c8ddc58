"""A connection to an atlas in PostGIS, where many may write at once."""

import copy
import math
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
import shapely
from psycopg.adapt import Loader
from psycopg.conninfo import make_conninfo
from psycopg.pq import TransactionStatus

from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import NoAtlasError, Store, quoted
from ripemap_atlas.store.layout import FORMAT, INNER_TABLES, LAYERS, WGS84
from ripemap_schemas.errors import RipemapError, UnreachableError

TYPES = {
    "INTEGER PRIMARY KEY AUTOINCREMENT": "BIGSERIAL PRIMARY KEY",
    "INTEGER": "BIGINT",
    "REAL": "DOUBLE PRECISION",
    "BLOB": "BYTEA",
    # SQLite's order, so that ties fall the same way.
    "TEXT": 'TEXT COLLATE "C"',
    " WITHOUT ROWID": "",
}
EXTENT = f"ST_MakeEnvelope(minx, miny, maxx, maxy, {WGS84})"
INDEXES = f"""
CREATE TABLE detection_extents (id BIGINT PRIMARY KEY, minx REAL, maxx REAL, miny REAL, maxy REAL);
CREATE INDEX ON detection_extents USING gist ({EXTENT});
"""
# A lost machine's locks then lapse within a minute.
SESSION = """SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10;
    SET tcp_keepalives_count = 3; SET jit = off"""
TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
LOCK_KEY = "hashtextextended(current_schema() || ?, 0)"


class Postgis(Store):
    def __init__(self, address: Address, write: bool = False) -> None:
        self.address = address
        self._connect()
        try:
            if not self._exists():
                if not write:
                    raise NoAtlasError(address)
                self._create()
            self._check_format()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        with self._errors():
            # Values are bound on this side, so that one of None needs no type.
            self._connection = psycopg.connect(
                self.address.text,
                autocommit=True,
                cursor_factory=psycopg.ClientCursor,
                row_factory=_row_maker,
                **TIMEOUTS,  # type: ignore[arg-type]
            )
            self._connection.adapters.register_loader("bool", _TruthAsNumber)
            self._connection.execute(SESSION)

    def reconnect(self) -> None:
        self.close()
        self._connect()

    @property
    def full_address(self) -> Address:
        """With what this process knows from its environment, for executors that do not."""
        info = self._connection.info
        address = copy.copy(self.address)
        address.text = make_conninfo(info.dsn, password=info.password or None)
        return address

    def _exists(self) -> bool:
        sql = (
            "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'ripemap'"
        )
        return bool(self.value(sql))

    def _create(self) -> None:
        with self.writing():
            self.lock("creation")
            if self._exists():
                return
            self.execute("CREATE EXTENSION IF NOT EXISTS postgis")
            self.execute(_creation_script())
            self.insert("ripemap", {"format": [FORMAT]}, atlas_id=secrets.token_hex(6))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = str(error).strip().partition("\n")[0]
            if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
                # libpq quotes the address, password and all.
                cause = "not a valid postgresql:// URL; percent-encode a password's symbols"
            passing = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
            lasting = isinstance(error, psycopg.errors.DiskFull)
            kind = UnreachableError if passing and not lasting else RipemapError
            raise kind(f"{self.address}: {cause}") from None

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        if self._connection.info.transaction_status == TransactionStatus.INTRANS:
            yield
            return
        self.execute(f"BEGIN {kind}")
        try:
            yield
        except BaseException:
            with suppress(psycopg.Error):
                self._connection.rollback()
            raise
        self.stop_reading()

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("ISOLATION LEVEL REPEATABLE READ")

    def stop_reading(self) -> None:
        with self._errors():
            self._connection.commit()

    def lock(self, *names: str) -> None:
        for name in sorted(names):
            self.execute(f"SELECT pg_advisory_xact_lock({LOCK_KEY})", name)

    def claim(self, name: str, wait: bool) -> bool:
        function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        return self.value(f"SELECT {function}({LOCK_KEY})", name) != 0

    def release(self, name: str) -> None:
        self.execute(f"SELECT pg_advisory_unlock({LOCK_KEY})", name)

    def execute(self, sql: str, *values: Any) -> Any:
        with self._errors():
            return self._connection.execute(_translated(sql), _numbered(values))

    def execute_many(self, sql: str, rows: Iterable[Sequence]) -> None:
        with self._errors():
            self._connection.cursor().executemany(_translated(sql), map(_numbered, rows))

    def _add_rows(self, table: str, columns: Sequence[str], rows: Iterable[Sequence]) -> None:
        geom = columns.index("geom") if "geom" in columns else None
        sql = f"COPY {table} ({quoted(columns)}) FROM STDIN"
        with self._errors(), self._connection.cursor().copy(sql) as copying:
            for row in rows:
                values = [_storable(value) for value in row]
                if geom is not None and values[geom]:
                    values[geom] = values[geom].hex()
                copying.write_row(values)

    def ids_in_box(self, table: str) -> str:
        key, shape = ("id", EXTENT) if table == "detection_extents" else ("fid", "geom")
        return f"SELECT {key} FROM {table} WHERE {shape} && ST_MakeEnvelope(?, ?, ?, ?, {WGS84})"

    def geometry(self, shape: shapely.Geometry | None) -> bytes | None:
        return shapely.to_wkb(shapely.set_srid(shape, WGS84), byte_order=1, include_srid=True)

    def close(self) -> None:
        self._connection.close()


def _creation_script() -> str:
    script = ""
    for name, layer in LAYERS.items():
        geom = f"geom geometry({layer.geometry}, {WGS84})," if layer.geometry else ""
        script += f"CREATE TABLE {name} (fid BIGSERIAL PRIMARY KEY, {geom} {layer.columns});"
        if layer.geometry and layer.spatial_index:
            script += f"CREATE INDEX ON {name} USING gist (geom);"
    return re.sub("|".join(TYPES), lambda word: TYPES[word[0]], script + INNER_TABLES + INDEXES)


@lru_cache(1024)
def _translated(sql: str) -> str:
    """SQLite's placeholders, its `IS` between values, and its hints to the planner."""
    sql = re.sub(r"\bIS (?!NULL|NOT\b)", "IS NOT DISTINCT FROM ", sql.replace("%", "%%"))
    sql = re.sub(r"(?<= )\+(?=[a-z])", "", sql).replace("CROSS JOIN", "JOIN")
    numbers = count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"%({mark[1] or next(numbers)})s", sql)


def _numbered(values: Sequence) -> dict[str, Any]:
    return {str(number): _storable(value) for number, value in enumerate(values, 1)}


def _storable(value: Any) -> Any:
    """As in SQLite, NaN is null, and a whole float will do for an integer."""
    if isinstance(value, float):
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    # PostgreSQL's text cannot hold this one character.
    return value.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(value, str) else value


class _TruthAsNumber(Loader):
    def load(self, data: Any) -> int:
        return int(bytes(data) == b"t")


def _row_maker(cursor: Any) -> Callable[[Sequence], Any]:
    return _row_type(tuple(column.name for column in cursor.description or ()))


@lru_cache(1024)
def _row_type(names: tuple[str, ...]) -> type:
    places = {name: names.index(name) for name in names}

    class NamedRow(tuple):
        def __getitem__(self, key: Any) -> Any:
            return super().__getitem__(places[key] if isinstance(key, str) else key)

        def keys(self) -> list[str]:
            return list(names)

    return NamedRow
