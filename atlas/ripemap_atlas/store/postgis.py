"""A connection to an atlas in PostGIS, where many may write at once."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import psycopg
import shapely
import sqlalchemy as sa
from psycopg.conninfo import make_conninfo
from sqlalchemy.dialects import postgresql

from ripemap_atlas.store import schema, tables
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Box, NoAtlasError, Store
from ripemap_atlas.store.column_types import TEXT, WGS84, for_postgresql
from ripemap_common.errors import RipemapError, UnreachableError

# A lost machine's locks then lapse within a minute.
SESSION = """SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10;
    SET tcp_keepalives_count = 3; SET jit = off"""
TIMEOUTS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "tcp_user_timeout": 60_000,
}
LOCK_KEY = sa.func.hashtextextended(
    sa.func.current_schema().concat(sa.bindparam("name", type_=TEXT)), 0
)
LOCK = sa.select(sa.func.pg_advisory_xact_lock(LOCK_KEY))
HAS_ATLAS = sa.text(
    "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'ripemap'"
)


class Postgis(Store):
    """With `write`, missing tables are created. Open an atlas through `Address.open`."""

    insertion = staticmethod(postgresql.insert)

    def __init__(self, address: Address, write: bool = False) -> None:
        self.address = address
        self._engine = _engine(address.text, str(address))
        self.connection = self._engine.connect()
        try:
            if not self.value(HAS_ATLAS):
                if not write:
                    raise NoAtlasError(address)
                self._create()
            self.needs_upgrade = schema.needs_upgrade(self)
        except BaseException:
            self.close()
            raise

    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    def reconnect(self) -> None:
        fresh = self._engine.connect()
        self.close()
        self.connection, self._in_transaction = fresh, False

    def close(self) -> None:
        # This drops the socket at once, with no word to a server that may have gone.
        if not self.connection.closed:
            self.connection.invalidate()
        super().close()

    @property
    def full_address(self) -> Address:
        """The address with what this process knows from its environment, for the executors."""
        info = self._driver.info
        address = copy.copy(self.address)
        address.text = make_conninfo(info.dsn, password=info.password or None)
        return address

    def _create(self) -> None:
        with self.writing():
            self.lock("creation")
            if not self.value(HAS_ATLAS):
                self.execute(sa.text("CREATE EXTENSION IF NOT EXISTS postgis"))
                schema.create_tables(self)
                tables.detection_extents.create(self.connection)

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ")

    def lock(self, *names: str) -> None:
        for name in sorted(names):
            self.value(LOCK, name=name)

    def claim(self, name: str, wait: bool) -> bool:
        function = sa.func.pg_advisory_lock if wait else sa.func.pg_try_advisory_lock
        return self.value(sa.select(function(LOCK_KEY)), name=name) is not False

    def release(self, name: str) -> None:
        self.value(sa.select(sa.func.pg_advisory_unlock(LOCK_KEY)), name=name)

    def analyze(self, table: sa.Table) -> None:
        self.connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {table.name}")

    def insert_rows(
        self, table: sa.Table, columns: Sequence[str], rows: Iterable[Sequence]
    ) -> None:
        geom = columns.index("geom") if "geom" in columns else None
        sql = f"COPY {table.name} ({self._quoted(columns)}) FROM STDIN"
        try:
            with self._driver.cursor().copy(sql) as copying:
                for row in rows:
                    values = [for_postgresql(value) for value in row]
                    if geom is not None and values[geom]:
                        values[geom] = values[geom].hex()
                    copying.write_row(values)
        except psycopg.Error as error:
            raise _for_the_user(error, str(self.address)) from None

    def ids_in_box(self, table: sa.Table, box: Box) -> sa.Select:
        shape = tables.EXTENT if table is tables.detection_extents else table.c.geom
        meets = shape.bool_op("&&")(tables.envelope(*map(float, box)))
        return sa.select(*table.primary_key).where(meets).correlate(None)

    def geometry(self, shape: shapely.Geometry | None) -> bytes | None:
        return shapely.to_wkb(shapely.set_srid(shape, WGS84), byte_order=1, include_srid=True)


@lru_cache(16)
def _engine(conninfo: str, name: str) -> sa.Engine:
    """Make an engine that holds no connection, but keeps the statements that it has compiled."""

    def connect() -> psycopg.Connection:
        try:
            # A plan that was prepared while a table was empty would be kept as the table grows.
            connection = psycopg.connect(
                conninfo, autocommit=True, prepare_threshold=None, **TIMEOUTS
            )
            connection.execute(SESSION)
        except psycopg.Error as error:
            raise _for_the_user(error, name) from None
        return connection

    def on_error(context: Any) -> Exception | None:
        # SQLAlchemy would connect again unasked, and the claims would be lost unnoticed.
        context.is_disconnect = False
        error = context.original_exception
        return _for_the_user(error, name) if isinstance(error, psycopg.Error) else None

    engine = sa.create_engine(
        "postgresql+psycopg://", creator=connect, poolclass=sa.NullPool, use_native_hstore=False
    )
    sa.event.listen(engine, "handle_error", on_error)
    return engine


def _for_the_user(error: psycopg.Error, name: str) -> RipemapError:
    """Put the database's error in words, as `UnreachableError` if it may pass by itself."""
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
        # libpq quotes the address, password and all.
        cause = "not a valid postgresql:// URL; percent-encode a password's symbols"
    passing = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    lasting = isinstance(error, psycopg.errors.DiskFull)
    return (UnreachableError if passing and not lasting else RipemapError)(f"{name}: {cause}")
