"""Write what OGC GeoPackage 1.4 adds to SQLite: its tables, R-trees and geometry blobs."""

import sqlite3
import struct
from collections.abc import Iterable
from functools import lru_cache

import shapely
import sqlalchemy as sa

from ripemap_atlas.store.column_types import WGS84

APPLICATION_ID = 0x47504B47
HEADER = b"GP\0\1" + struct.pack("<i", WGS84)
POINT_START = HEADER + struct.pack("<BI", 1, 1)
ENVELOPE_BYTES = (0, 32, 48, 48, 64)
EMPTY_FLAG = 0x10
WGS84_WKT = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
STANDARD_TABLES = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 10400;
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
INSERT INTO gpkg_spatial_ref_sys VALUES
    ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL),
    ('WGS 84', {WGS84}, 'EPSG', {WGS84}, '{WGS84_WKT}', NULL);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '',
    last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
CREATE TABLE gpkg_extensions (
    table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL,
    scope TEXT NOT NULL, UNIQUE (table_name, column_name, extension_name));
"""


def register_layers(connection: sa.Connection, layers: Iterable[sa.Table]) -> None:
    """Make a GeoPackage of an SQLite database, whose tables `layers` are there already."""
    statements = STANDARD_TABLES.split(";")
    for layer in layers:
        name, shape = layer.name, layer.info["shape"]
        kind, srs = ("features", WGS84) if shape else ("attributes", 0)
        statements.append(
            f"""INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)
            VALUES ('{name}', '{kind}', '{name}', {srs})"""
        )
        if shape:
            statements.append(
                f"""INSERT INTO gpkg_geometry_columns
                VALUES ('{name}', 'geom', '{shape}', {WGS84}, 0, 0)"""
            )
        if layer.info["spatial_index"]:
            statements += _index_statements(name)
    for statement in statements:
        connection.exec_driver_sql(statement)


def _index_statements(name: str) -> list[str]:
    index = f"rtree_{name}_geom"
    there, was_there = (
        f"({row}.geom NOT NULL AND NOT ST_IsEmpty({row}.geom))" for row in ("NEW", "OLD")
    )
    box = ", ".join(f"ST_{side}(NEW.geom)" for side in ("MinX", "MaxX", "MinY", "MaxY"))
    add = f"INSERT OR REPLACE INTO {index} VALUES (NEW.fid, {box});"
    move = f"UPDATE {index} SET (minx, maxx, miny, maxy) = ({box}) WHERE id = NEW.fid;"
    drop = f"DELETE FROM {index} WHERE id = OLD.fid;"
    redrawn = f"UPDATE OF geom ON {name} WHEN OLD.fid = NEW.fid AND"
    renumbered = f"UPDATE ON {name} WHEN OLD.fid != NEW.fid AND"
    triggers = {
        "insert": (f"INSERT ON {name} WHEN {there}", add),
        "update2": (f"{redrawn} NOT {there}", drop),
        "update4": (f"{renumbered} NOT {there}", drop),
        "update5": (f"{renumbered} {there}", drop + add),
        "update6": (f"{redrawn} {there} AND {was_there}", move),
        "update7": (f"{redrawn} {there} AND NOT {was_there}", add),
        "delete": (f"DELETE ON {name} WHEN OLD.geom NOT NULL", drop),
    }
    return [
        f"CREATE VIRTUAL TABLE {index} USING rtree(id, minx, maxx, miny, maxy)",
        f"""INSERT INTO gpkg_extensions VALUES ('{name}', 'geom', 'gpkg_rtree_index',
            'http://www.geopackage.org/spec120/#extension_rtree', 'write-only')""",
        *(
            f"CREATE TRIGGER {index}_{suffix} AFTER {event} BEGIN {action} END"
            for suffix, (event, action) in triggers.items()
        ),
    ]


def register_functions(connection: sqlite3.Connection) -> None:
    """Give a connection the functions that the R-tree triggers call."""
    connection.create_function("ST_IsEmpty", 1, lambda blob: bool(blob[3] & EMPTY_FLAG))
    for index, side in enumerate(("MinX", "MinY", "MaxX", "MaxY")):
        connection.create_function(f"ST_{side}", 1, lambda blob, i=index: _bounds(blob)[i])


@lru_cache(1)
def _bounds(blob: bytes) -> tuple[float, ...]:
    if blob.startswith(POINT_START):
        return struct.unpack_from("<2d", blob, len(POINT_START)) * 2
    return tuple(shapely.from_wkb(wkb_of(blob)).bounds)


def wkb_of(blob: bytes) -> bytes:
    """Take the header off a GeoPackage's geometry blob, which leaves well-known binary."""
    return blob[len(HEADER) + ENVELOPE_BYTES[blob[3] >> 1 & 7] :]
