"""What both kinds of atlas offer: transactions, locks, and ways to run SQLAlchemy statements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, Self

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from ripemap_atlas.store.address import Address
from ripemap_common.errors import NotFoundError, RipemapError

if TYPE_CHECKING:
    import shapely
    from numpy.typing import ArrayLike

Row = sa.Row[*tuple[Any, ...]]
Box = tuple[float, float, float, float]
"""West, south, east and north. West is over east across the antimeridian."""
# Well within what either database allows in an IN list.
VALUES_AT_ONCE = 500


class NoAtlasError(NotFoundError):
    def __init__(self, address: Address) -> None:
        super().__init__(f"{address}: no such atlas; `ripemap run` makes one")


class Store(ABC):
    """A connection to an atlas. One thread at a time may use it."""

    address: Address
    connection: sa.Connection
    """It commits each statement by itself, except within `writing` and `reading`."""
    needs_upgrade: bool
    _in_transaction = False

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """Open a transaction: all of it is stored, or none."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Open a transaction whose queries all see the same moment."""

    @abstractmethod
    def lock(self, *names: str) -> None:
        """Wait until no other transaction holds these names, and hold them until this one ends."""

    @abstractmethod
    def claim(self, name: str, wait: bool) -> bool:
        """Hold a name until `release`, or until this connection ends. Returns whether it could."""

    @abstractmethod
    def release(self, name: str) -> None:
        """Let go of a name that `claim` took."""

    @abstractmethod
    def reconnect(self) -> None:
        """Connect again after `UnreachableError`. Claims are lost, and must be made again."""

    @abstractmethod
    def ids_in_box(self, table: sa.Table, box: Box) -> sa.Select:
        """Build a query for the ids of the rows whose bounding boxes meet a box."""

    @abstractmethod
    def geometry(self, shape: "shapely.Geometry | None") -> bytes | None:
        """Encode a shape for a `geom` column."""

    @abstractmethod
    def insertion(self, table: sa.Table) -> Any:
        """Start an INSERT in this database's dialect, which can be given an ON CONFLICT clause."""

    @abstractmethod
    def insert_rows(
        self, table: sa.Table, columns: Sequence[str], rows: Iterable[Sequence]
    ) -> None:
        """Add many rows by the driver's quickest way. The values must be as they are stored."""

    @abstractmethod
    def analyze(self, table: sa.Table) -> None:
        """Tell the query planner that a table has grown a lot."""

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._in_transaction:
            yield
            return
        try:
            self._in_transaction = True
            self.connection.exec_driver_sql(begin)
            yield
            self.stop_reading()
        except BaseException:
            self._in_transaction = False
            with suppress(RipemapError, sa.exc.SQLAlchemyError):
                self.connection.rollback()
            raise

    def lock_orchards(self, *orchards: str) -> None:
        """Keep other transactions from changing these orchards until this one ends."""
        self.lock(*(f"orchard {name}" for name in orchards))

    def stop_reading(self) -> None:
        """End `reading` early, since a stale read cannot turn into a write."""
        self._in_transaction = False
        self.connection.commit()

    def close(self) -> None:
        # A server that has gone cannot be told to roll back, and needs no telling.
        with suppress(RipemapError):
            self.connection.close()

    def points(self, lon_lat: "ArrayLike") -> list[bytes | None]:
        """Encode (lon, lat) rows as `geometry` would, but far quicker. NaN gives None."""
        import numpy as np
        import shapely

        start = (self.geometry(shapely.Point(0, 0)) or b"")[:-16]
        points = np.ascontiguousarray(lon_lat, "<f8").reshape(-1, 2)
        packed, known = points.view("V16")[:, 0].tolist(), np.isfinite(points[:, 0]).tolist()
        return [start + xy if ok else None for xy, ok in zip(packed, known, strict=True)]

    def execute(self, statement: sa.Executable, **values: Any) -> sa.CursorResult:
        return self.connection.execute(statement, values)

    def execute_many(self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)

    def rows(self, statement: sa.Executable, **values: Any) -> Sequence[Row]:
        return self.execute(statement, **values).all()

    def dicts(self, statement: sa.Executable, **values: Any) -> list[dict[str, Any]]:
        return [row._asdict() for row in self.rows(statement, **values)]

    def column(self, statement: sa.Executable, **values: Any) -> list[Any]:
        """Give the first value of each row."""
        return list(self.execute(statement, **values).scalars())

    def mapping(self, statement: sa.Executable, **values: Any) -> dict[Any, Any]:
        """Give the second value of each row, by the first."""
        return {row[0]: row[1] for row in self.rows(statement, **values)}

    def value(self, statement: sa.Executable, **values: Any) -> Any:
        """Give the first value of the first row, or None."""
        return self.execute(statement, **values).scalar()

    def count(self, source: sa.FromClause, *conditions: sa.ColumnElement) -> int:
        return self.value(sa.select(sa.func.count()).select_from(source).where(*conditions))

    # The statements below are built once for each table and set of columns, because building one
    # costs several times as much as running it.

    def find(self, table: sa.Table, /, **key: Any) -> Sequence[Row]:
        """Give the rows whose columns equal `key`."""
        return self.connection.execute(_selection(table, *key), _key_values(key)).all()

    def find_one(self, table: sa.Table, /, **key: Any) -> Row | None:
        return next(iter(self.find(table, **key)), None)

    def delete(self, table: sa.Table, /, **key: Any) -> int:
        """Delete the rows whose columns equal `key`. Returns how many there were."""
        return self.connection.execute(_deletion(table, *key), _key_values(key)).rowcount

    def update(self, table: sa.Table, key: Mapping[str, Any], /, **values: Any) -> None:
        """Set `values` in the rows whose columns equal `key`."""
        self.connection.execute(_update(table, *key), _key_values(key) | values)

    def add(self, table: sa.Table, /, **values: Any) -> bool:
        """Add a row unless its key is there already. Returns whether it was added."""
        statement = _upsertion(self.insertion, table, (), ())
        return self.connection.execute(statement, values).rowcount > 0

    def upsert(self, table: sa.Table, key: Sequence[str], /, **values: Any) -> None:
        """Add a row, or set these values in the row that has the same `key` columns."""
        self.upsert_many(table, key, [values])

    def upsert_many(
        self, table: sa.Table, key: Sequence[str], rows: Sequence[Mapping[str, Any]]
    ) -> None:
        if rows:
            self.execute_many(_upsertion(self.insertion, table, tuple(key), tuple(rows[0])), rows)

    def insert(self, table: sa.Table, columns: Mapping[str, Any], /, **constants: Any) -> None:
        """Add many rows, given by column; `constants` are the same in each."""
        if columns:
            rows = zip(*columns.values(), *map(repeat, constants.values()), strict=False)
            self.insert_rows(table, [*columns, *constants], rows)

    def _quoted(self, columns: Iterable[str]) -> str:
        return ", ".join(map(self.connection.dialect.identifier_preparer.quote, columns))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def in_chunks(values: Iterable[Any]) -> Iterator[list[Any]]:
    """Split values into lists that are short enough for an IN clause."""
    values = list(values)
    return (values[n : n + VALUES_AT_ONCE] for n in range(0, len(values), VALUES_AT_ONCE))


def _key_values(key: Mapping[str, Any]) -> dict[str, Any]:
    return {f"key_{name}": value for name, value in key.items()}


def _key_conditions(table: sa.Table, key: Iterable[str]) -> list[sa.ColumnElement]:
    return [table.c[name] == sa.bindparam(f"key_{name}") for name in key]


@lru_cache(256)
def _selection(table: sa.Table, *key: str) -> sa.Select:
    return table.select().where(*_key_conditions(table, key))


@lru_cache(256)
def _deletion(table: sa.Table, *key: str) -> sa.Delete:
    return table.delete().where(*_key_conditions(table, key))


@lru_cache(256)
def _update(table: sa.Table, *key: str) -> sa.Update:
    return table.update().where(*_key_conditions(table, key))


@lru_cache(256)
def _upsertion(insertion: Any, table: sa.Table, key: tuple, columns: tuple) -> sa.Insert:
    # Without `inline`, PostgreSQL would be asked to return each new row's id.
    statement = insertion(table).inline().execution_options(preserve_rowcount=True)
    if not key:
        return statement.on_conflict_do_nothing()
    changes = {name: statement.excluded[name] for name in columns}
    return statement.on_conflict_do_update(index_elements=key, set_=changes)


class unindexed(FunctionElement):
    """A column that SQLite's planner must not look up by an index, as a better way exists."""

    inherit_cache = True


@compiles(unindexed)
def _plain_column(element: unindexed, compiler: Any, **options: Any) -> str:
    return compiler.process(element.clauses, **options)


@compiles(unindexed, "sqlite")
def _column_with_unary_plus(element: unindexed, compiler: Any, **options: Any) -> str:
    return f"+{_plain_column(element, compiler, **options)}"
