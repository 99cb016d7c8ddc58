"""What both kinds of atlas offer. All SQL is SQLite's, within what `postgis.py` can translate."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import repeat
from typing import TYPE_CHECKING, Any, Protocol, Self

from ripemap_atlas.store.address import Address
from ripemap_atlas.store.layout import FORMAT
from ripemap_schemas.errors import NotFoundError, RipemapError

if TYPE_CHECKING:
    import shapely
    from numpy.typing import ArrayLike


class NoAtlasError(NotFoundError):
    def __init__(self, address: Address) -> None:
        super().__init__(f"{address}: no such atlas; `ripemap run` makes one")


class Row(Protocol):
    """Its values go by name or by number."""

    def __getitem__(self, key: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...
    def keys(self) -> list[str]: ...


class Store(ABC):
    """A connection to an atlas. One thread at a time may use it."""

    address: Address

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """A transaction: all of it is stored, or none."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Queries within it all see the same moment."""

    @abstractmethod
    def stop_reading(self) -> None:
        """End `reading` early: a stale read cannot turn into a write."""

    @abstractmethod
    def lock(self, *names: str) -> None:
        """Within `writing`: wait until no other transaction holds these names."""

    @abstractmethod
    def claim(self, name: str, wait: bool) -> bool:
        """Hold a name until `release`, or until this connection ends. Returns whether it could."""

    @abstractmethod
    def release(self, name: str) -> None: ...

    @abstractmethod
    def reconnect(self) -> None:
        """After `UnreachableError`. Claims are lost, and must be made again."""

    @abstractmethod
    def execute(self, sql: str, *values: Any) -> Any:
        """Returns a cursor."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence]) -> None: ...

    @abstractmethod
    def ids_in_box(self, table: str) -> str:
        """A query for the fids of rows near a box, whose values are west, south, east, north."""

    @abstractmethod
    def geometry(self, shape: "shapely.Geometry | None") -> bytes | None:
        """A value for a `geom` column."""

    @abstractmethod
    def close(self) -> None: ...

    def points(self, lon_lat: "ArrayLike") -> list[bytes | None]:
        """As `geometry`, but far quicker. None for a position that is NaN."""
        import numpy as np
        import shapely

        start = (self.geometry(shapely.Point(0, 0)) or b"")[:-16]
        points = np.ascontiguousarray(lon_lat, "<f8").reshape(-1, 2)
        packed, known = points.view("V16")[:, 0].tolist(), np.isfinite(points[:, 0]).tolist()
        return [start + xy if ok else None for xy, ok in zip(packed, known, strict=True)]

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self.execute(sql, *values).fetchall()

    def dicts(self, sql: str, *values: Any) -> list[dict[str, Any]]:
        rows = self.rows(sql, *values)
        names = rows[0].keys() if rows else []
        return [dict(zip(names, row, strict=True)) for row in rows]

    def value(self, sql: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, columns: Mapping[str, Sequence], **constants: Any) -> None:
        """Add rows, given by column; `constants` are the same in each."""
        if columns:
            rows = zip(*columns.values(), *map(repeat, constants.values()), strict=False)
            self._add_rows(table, [*columns, *constants], rows)

    def _add_rows(self, table: str, columns: Sequence[str], rows: Iterable[Sequence]) -> None:
        self.execute_many(_insertion(table, columns), rows)

    def upsert(self, table: str, key: Sequence[str], **values: Any) -> None:
        changes = ", ".join(f'"{column}" = excluded."{column}"' for column in values)
        conflict = f"ON CONFLICT ({quoted(key)}) DO UPDATE SET {changes}"
        self.execute(f"{_insertion(table, list(values))} {conflict}", *values.values())

    def _check_format(self) -> None:
        if self.value("SELECT format FROM ripemap") > FORMAT:
            raise RipemapError(f"{self.address}: made by a newer Ripemap; upgrade to open it")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _insertion(table: str, columns: Sequence[str]) -> str:
    return f"INSERT INTO {table} ({quoted(columns)}) VALUES ({', '.join('?' * len(columns))})"
