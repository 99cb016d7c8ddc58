"""Column types that hold the same values in SQLite and in PostgreSQL."""

import math
from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.types import TypeDecorator, TypeEngine, UserDefinedType

WGS84 = 4326


def for_postgresql(value: Any) -> Any:
    """Convert a value as SQLite would: NaN is null, and a whole float will do for an integer."""
    if isinstance(value, float):
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    # PostgreSQL's text cannot hold this one character.
    return value.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(value, str) else value


class _PostgresqlReal(TypeDecorator):
    impl = sa.Double
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return for_postgresql(value)


class _PostgresqlText(_PostgresqlReal):
    # SQLite's order, so that ties fall the same way in both.
    impl = sa.Text(collation="C")  # type: ignore[assignment]
    cache_ok = True


# A GeoPackage allows only SQLite's plain type names.
INTEGER: TypeEngine[Any] = sa.INTEGER().with_variant(sa.BigInteger(), "postgresql")
REAL: TypeEngine[Any] = sa.REAL().with_variant(_PostgresqlReal(), "postgresql")
TEXT: TypeEngine[Any] = sa.TEXT().with_variant(_PostgresqlText(), "postgresql")
BLOB = sa.LargeBinary()


class Day(TypeDecorator):
    """A date, stored as ISO 8601 text."""

    impl = sa.TEXT
    cache_ok = True

    def process_bind_param(self, value: date | None, dialect: sa.Dialect) -> str | None:
        return value.isoformat() if value else None

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> date | None:
        return date.fromisoformat(value) if value else None


class Geometry(UserDefinedType):
    """A POINT or a POLYGON in longitude and latitude. `Store.geometry` encodes its values."""

    cache_ok = True

    def __init__(self, shape: str) -> None:
        self.shape = shape


@compiles(Geometry)
def _geopackage_geometry(column_type: Geometry, *_: Any, **__: Any) -> str:
    return column_type.shape


@compiles(Geometry, "postgresql")
def _postgis_geometry(column_type: Geometry, *_: Any, **__: Any) -> str:
    return f"geometry({column_type.shape}, {WGS84})"
