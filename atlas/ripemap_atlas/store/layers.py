"""Read the atlas's public layers, a page at a time."""

from collections.abc import Iterator
from sqlite3 import Row
from typing import Any, NamedTuple

import shapely

from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_atlas.store.geopackage_format import wkb_of
from ripemap_atlas.store.layout import DETECTIONS_PER_PHOTO, LAYERS
from ripemap_schemas.errors import NotFoundError

Box = tuple[float, float, float, float]
"""West, south, east and north. West is over east across the antimeridian."""
HIDDEN = {"geom", "tags", "reject_key", "clock_s", "seen_s"}
CLOCKS = {"photos": "clock_s", "trees": "seen_s"}
IN_BOX = "maxx >= ? AND maxy >= ? AND minx <= ? AND miny <= ?"


class Query(NamedTuple):
    box: Box | None = None
    span_s: tuple[float, float] | None = None
    """Layers without a time ignore it."""
    after: int = 0


def columns_of(atlas: GeoPackage, layer: str) -> dict[str, str]:
    """The public columns, with their SQL types."""
    if layer not in LAYERS:
        raise NotFoundError(f"no layer {layer!r}; there are {', '.join(LAYERS)}")
    return {
        row["name"]: row["type"]
        for row in atlas.rows(f"PRAGMA table_info({layer})")
        if row["name"] not in HIDDEN
    }


def geometry_of(rows: list[Row]) -> Any:
    return shapely.from_wkb([row["geom"] and wkb_of(row["geom"]) for row in rows])


def read_page(atlas: GeoPackage, layer: str, query: Query, limit: int) -> list[Row]:
    """Rows with a fid over `query.after`, in fid order."""
    columns_of(atlas, layer)
    page: list[Row] = []
    with atlas.reading():
        for rows in (_detections if layer == "detections" else _features)(
            atlas, layer, query, limit
        ):
            page += rows
            if len(page) >= limit:
                break
    return page[:limit]


def read_feature(atlas: GeoPackage, layer: str, fid: int) -> Row:
    rows = read_page(atlas, layer, Query(after=fid - 1), 1)
    if not rows or rows[0]["fid"] != fid:
        raise NotFoundError(f"{layer} has no feature {fid}")
    return rows[0]


def latest_in_box(
    atlas: GeoPackage, layer: str, box: Box, orchard: str, survey: str, most: int
) -> list[Row]:
    ids, corners = _ids_in(f"rtree_{layer}_geom", box)
    return atlas.rows(
        f"SELECT * FROM {layer} WHERE fid IN ({ids}) AND +orchard = ? AND +survey = ? ORDER BY "
        "fid DESC LIMIT ?",
        *(*corners, orchard, survey, most),
    )


def _parts(box: Box) -> list[Box]:
    west, south, east, north = box
    return [box] if west <= east else [(west, south, 360, north), (-360, south, east, north)]


def _ids_in(index: str, box: Box) -> tuple[str, list[float]]:
    parts = _parts(box)
    return " UNION ".join([f"SELECT id FROM {index} WHERE {IN_BOX}"] * len(parts)), [
        v for part in parts for v in part
    ]


def _features(atlas: GeoPackage, layer: str, query: Query, limit: int) -> Iterator[list[Row]]:
    where: str = "fid > ?"
    values: list[float] = []
    boxed = query.box if LAYERS[layer].geometry else None
    if boxed:
        ids, values = _ids_in(f"rtree_{layer}_geom", boxed)
        where += f" AND fid IN ({ids})"
    if query.span_s and layer in CLOCKS:
        where, values = f"{where} AND {CLOCKS[layer]} BETWEEN ? AND ?", [*values, *query.span_s]
    after = query.after
    while rows := atlas.rows(
        f"SELECT * FROM {layer} WHERE {where} ORDER BY fid LIMIT ?", after, *values, limit
    ):
        after = rows[-1]["fid"]
        if boxed:
            # The index holds only rounded bounding boxes.
            inside = shapely.intersects(
                geometry_of(rows)[:, None], [shapely.box(*part) for part in _parts(boxed)]
            )
            rows = [row for row, hit in zip(rows, inside.any(axis=1), strict=True) if hit]
        yield rows


def _detections(atlas: GeoPackage, _layer: str, query: Query, limit: int) -> Iterator[list[Row]]:
    """They have no index of their own, so they are found photo by photo."""
    where, values = "fid >= ?", [query.after // DETECTIONS_PER_PHOTO * 1.0]
    inside: str = "1"
    corners: list[float] = []
    if query.box:
        ids, corners = _ids_in("detection_extents", query.box)
        where, values = f"{where} AND fid IN ({ids})", values + corners
        inside = " OR ".join(
            ["lon >= ? AND lat >= ? AND lon <= ? AND lat <= ?"] * len(_parts(query.box))
        )
    if query.span_s:
        where, values = f"{where} AND clock_s BETWEEN ? AND ?", [*values, *query.span_s]
    for (photo,) in atlas.rows(f"SELECT fid FROM photos WHERE {where} ORDER BY fid", *values):
        first = photo * DETECTIONS_PER_PHOTO
        yield atlas.rows(
            f"SELECT * FROM detections WHERE fid > ? AND fid < ? AND ({inside}) ORDER BY fid "
            "LIMIT ?",
            *(max(first - 1, query.after), first + DETECTIONS_PER_PHOTO, *corners, limit),
        )
