"""Copy a whole atlas of either kind to one GeoPackage file."""

from pathlib import Path

import sqlalchemy as sa

from ripemap_atlas.store import activity, tables
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.geopackage import GeoPackage, check_name, log_of
from ripemap_atlas.store.layers import geometry_of
from ripemap_common.errors import RipemapError
from ripemap_common.files import replacing

# Few enough for rows that hold a preview or a photo's features.
ROWS_AT_ONCE = 1000


def back_up(atlas: Store, out: Path) -> None:
    """Write the atlas as it is at one moment, even while a stream adds to it."""
    check_name(out)
    if log_of(out).exists():
        # SQLite would play that log into the new file.
        raise RipemapError(f"{out}: is in use, or {log_of(out).name} was left; choose another name")
    try:
        with replacing(out) as draft:
            if isinstance(atlas, GeoPackage):
                atlas.copy_to(draft)
            with GeoPackage(draft, write=True) as copy:
                if not isinstance(atlas, GeoPackage):
                    _copy_tables(atlas, copy)
                activity.beat(copy, None)
    except RipemapError as error:
        raise RipemapError(f"{out}: was not written. {error}") from error


def _copy_tables(atlas: Store, copy: GeoPackage) -> None:
    with atlas.reading(), copy.writing():
        copy.delete(tables.ripemap)
        for table in (*tables.metadata.sorted_tables, tables.detection_extents):
            # Plain columns, so that values come as they are stored.
            stored: sa.Select = sa.select(*(sa.column(c.name) for c in table.c)).select_from(table)
            result = atlas.execute(stored.execution_options(yield_per=ROWS_AT_ONCE))
            for rows in result.partitions():
                columns = dict(zip(result.keys(), zip(*rows, strict=True), strict=True))
                if "geom" in columns:
                    columns["geom"] = tuple(map(copy.geometry, geometry_of(rows)))
                copy.insert(table, columns)
