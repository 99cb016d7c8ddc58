"""Read the atlas's public layers, a page at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import shapely
import sqlalchemy as sa

from ripemap_atlas.store.base import Box, Row, Store, unindexed
from ripemap_atlas.store.geopackage_format import wkb_of
from ripemap_atlas.store.tables import (
    DETECTIONS_PER_PHOTO,
    LAYERS,
    detection_extents,
    detections,
    photos,
)
from ripemap_common.errors import NotFoundError

NAMES = tuple(LAYERS)
HIDDEN = {"geom", "tags", "reject_key", "clock_s", "seen_s"}
CLOCKS = {"photos": "clock_s", "trees": "seen_s"}


class Query(NamedTuple):
    """Which features of a layer to read: those in a box and a span, after a fid."""

    box: Box | None = None
    span_s: tuple[float, float] | None = None
    """Layers without a time ignore it."""
    after: int = 0


def columns_of(layer: str) -> dict[str, str]:
    """Give a layer's public columns, each as INTEGER, REAL or TEXT."""
    return {
        str(column.name): str(column.type)
        for column in _table(layer).c
        if column.name not in HIDDEN
    }


def shape_of(layer: str) -> str | None:
    """Give a layer's kind of geometry, POINT or POLYGON, or None if it has none."""
    return _table(layer).info["shape"]


def _table(layer: str) -> sa.Table:
    if layer not in LAYERS:
        raise NotFoundError(f"no layer {layer!r}; there are {', '.join(LAYERS)}")
    return LAYERS[layer]


def geometry_of(rows: Sequence[Row]) -> Any:
    """Decode the rows' `geom`, which PostGIS gives as hexadecimal text."""
    place = rows[0]._fields.index("geom") if rows else 0
    stored = (row[place] for row in rows)
    return shapely.from_wkb([wkb_of(g) if isinstance(g, bytes) else g for g in stored])


def read_page(atlas: Store, layer: str, query: Query, limit: int) -> list[Row]:
    """Give the rows with a fid over `query.after`, in fid order."""
    table = _table(layer)
    page: list[Row] = []
    with atlas.reading():
        for rows in (_detections if table is detections else _features)(atlas, table, query, limit):
            page += rows
            if len(page) >= limit:
                break
    return page[:limit]


def read_feature(atlas: Store, layer: str, fid: int) -> Row:
    row = atlas.find_one(_table(layer), fid=fid)
    if row is None:
        raise NotFoundError(f"{layer} has no feature {fid}")
    return row


def latest_in_box(
    atlas: Store, layer: str, box: Box, orchard: str, survey: str, most: int
) -> Sequence[Row]:
    """Give the newest of one survey's features that lie near a box."""
    table = _table(layer)
    query = table.select().where(
        table.c.fid.in_(_ids_in(atlas, table, box)),
        unindexed(table.c.orchard) == orchard,
        unindexed(table.c.survey) == survey,
    )
    return atlas.rows(query.order_by(table.c.fid.desc()).limit(most))


def _parts(box: Box) -> list[Box]:
    """Split a box that crosses the antimeridian in two."""
    west, south, east, north = box
    return [box] if west <= east else [(west, south, 360, north), (-360, south, east, north)]


def _ids_in(atlas: Store, table: sa.Table, box: Box) -> sa.CompoundSelect:
    return sa.union(*(atlas.ids_in_box(table, part) for part in _parts(box)))


def _features(atlas: Store, table: sa.Table, query: Query, limit: int) -> Iterator[Sequence[Row]]:
    page = table.select().where(table.c.fid > sa.bindparam("after"))
    box = query.box if table.info["shape"] else None
    if box:
        page = page.where(table.c.fid.in_(_ids_in(atlas, table, box)))
    if query.span_s and table.name in CLOCKS:
        page = page.where(table.c[CLOCKS[table.name]].between(*query.span_s))
    page, after = page.order_by(table.c.fid).limit(limit), query.after
    while rows := atlas.rows(page, after=after):
        after = rows[-1].fid
        if box:
            # The index holds only rounded bounding boxes.
            inside = shapely.intersects(
                geometry_of(rows)[:, None], [shapely.box(*part) for part in _parts(box)]
            )
            rows = [row for row, hit in zip(rows, inside.any(axis=1), strict=True) if hit]
        yield rows


def _detections(
    atlas: Store, _table: sa.Table, query: Query, limit: int
) -> Iterator[Sequence[Row]]:
    """Find detections photo by photo, since they have no index of their own."""
    wanted = sa.select(photos.c.fid).where(photos.c.fid >= query.after // DETECTIONS_PER_PHOTO)
    fid, lon, lat = detections.c["fid", "lon", "lat"]
    page = detections.select().where(fid > sa.bindparam("after"), fid < sa.bindparam("end"))
    if query.box:
        wanted = wanted.where(photos.c.fid.in_(_ids_in(atlas, detection_extents, query.box)))
        parts = _parts(query.box)
        page = page.where(sa.or_(*(lon.between(w, e) & lat.between(s, n) for w, s, e, n in parts)))
    if query.span_s:
        wanted = wanted.where(photos.c.clock_s.between(*query.span_s))
    page = page.order_by(fid).limit(limit)
    for photo in atlas.column(wanted.order_by(photos.c.fid)):
        first = photo * DETECTIONS_PER_PHOTO
        yield atlas.rows(page, after=max(first - 1, query.after), end=first + DETECTIONS_PER_PHOTO)
