"""Read the atlas's public layers, a page at a time."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import shapely

from ripemap_atlas.store.base import Row, Store
from ripemap_atlas.store.geopackage_format import wkb_of
from ripemap_atlas.store.layout import DETECTIONS_PER_PHOTO, LAYERS
from ripemap_schemas.errors import NotFoundError

Box = tuple[float, float, float, float]
"""West, south, east and north. West is over east across the antimeridian."""
HIDDEN = {"geom", "tags", "reject_key", "clock_s", "seen_s"}
CLOCKS = {"photos": "clock_s", "trees": "seen_s"}


class Query(NamedTuple):
    box: Box | None = None
    span_s: tuple[float, float] | None = None
    """Layers without a time ignore it."""
    after: int = 0


def columns_of(layer: str) -> dict[str, str]:
    """The public columns, with their SQL types."""
    if layer not in LAYERS:
        raise NotFoundError(f"no layer {layer!r}; there are {', '.join(LAYERS)}")
    declared = re.findall(r'(\w+)"? (TEXT|REAL|INTEGER)', f"fid INTEGER, {LAYERS[layer].columns}")
    return {name: kind for name, kind in declared if name not in HIDDEN}


def geometry_of(rows: list[Row]) -> Any:
    """PostGIS gives WKB as hexadecimal text."""
    stored = [row["geom"] for row in rows]
    return shapely.from_wkb([wkb_of(g) if isinstance(g, bytes) else g for g in stored])


def read_page(atlas: Store, layer: str, query: Query, limit: int) -> list[Row]:
    """Rows with a fid over `query.after`, in fid order."""
    columns_of(layer)
    page: list[Row] = []
    with atlas.reading():
        for rows in (_detections if layer == "detections" else _features)(
            atlas, layer, query, limit
        ):
            page += rows
            if len(page) >= limit:
                break
    return page[:limit]


def read_feature(atlas: Store, layer: str, fid: int) -> Row:
    rows = read_page(atlas, layer, Query(after=fid - 1), 1)
    if not rows or rows[0]["fid"] != fid:
        raise NotFoundError(f"{layer} has no feature {fid}")
    return rows[0]


def latest_in_box(
    atlas: Store, layer: str, box: Box, orchard: str, survey: str, most: int
) -> list[Row]:
    ids, corners = _ids_in(atlas, layer, box)
    return atlas.rows(
        f"SELECT * FROM {layer} WHERE fid IN ({ids}) AND +orchard = ? AND +survey = ? ORDER BY "
        "fid DESC LIMIT ?",
        *(*corners, orchard, survey, most),
    )


def _parts(box: Box) -> list[Box]:
    west, south, east, north = box
    return [box] if west <= east else [(west, south, 360, north), (-360, south, east, north)]


def _ids_in(atlas: Store, table: str, box: Box) -> tuple[str, list[float]]:
    parts = _parts(box)
    return " UNION ".join([atlas.ids_in_box(table)] * len(parts)), [
        v for part in parts for v in part
    ]


def _features(atlas: Store, layer: str, query: Query, limit: int) -> Iterator[list[Row]]:
    where: str = "fid > ?"
    values: list[float] = []
    boxed = query.box if LAYERS[layer].geometry else None
    if boxed:
        ids, values = _ids_in(atlas, layer, boxed)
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


def _detections(atlas: Store, _layer: str, query: Query, limit: int) -> Iterator[list[Row]]:
    """They have no index of their own, so they are found photo by photo."""
    where, values = "fid >= ?", [query.after // DETECTIONS_PER_PHOTO * 1.0]
    inside: str = "1 = 1"
    corners: list[float] = []
    if query.box:
        ids, corners = _ids_in(atlas, "detection_extents", query.box)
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
