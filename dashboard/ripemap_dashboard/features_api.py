"""Serve the atlas's layers as GeoJSON, by part 1 of OGC API - Features."""

from operator import itemgetter
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request
from fastapi.responses import JSONResponse

from ripemap_atlas.store import layers
from ripemap_atlas.store.base import Row
from ripemap_common.errors import BadParameterError
from ripemap_dashboard.parameters import LARGEST_ID, Atlas, BoundingBox, Span

router = APIRouter(tags=["OGC API - Features"])
GEOJSON, JSON = "application/geo+json", "application/json"
OPENAPI = "application/vnd.oai.openapi+json;version=3.1"
CONFORMANCE = "http://www.opengis.net/spec/ogcapi-features-1/1.0/conf/"
MOST_FEATURES = 10_000
ITEM_PARAMETERS = {"bbox", "datetime", "limit", "after", "f"}
JSON_TYPES = {"INTEGER": "integer", "REAL": "number", "TEXT": "string"}


def _link(request: Request, relation: str, path: str, kind: str = JSON) -> dict[str, str]:
    return {"rel": relation, "type": kind, "href": f"{request.base_url}{path}"}


def landing(request: Request) -> dict[str, Any]:
    """Give the API's landing page, with links to all its parts."""
    return {
        "title": "Ripemap",
        "links": [
            _link(request, "self", "?f=json"),
            _link(request, "service-desc", "openapi.json", OPENAPI),
            _link(request, "service-doc", "docs", "text/html"),
            _link(request, "conformance", "conformance"),
            _link(request, "data", "collections"),
        ],
    }


@router.get("/conformance")
def conformance() -> dict[str, Any]:
    """List the parts of the standard that are met."""
    return {"conformsTo": [CONFORMANCE + part for part in ("core", "geojson")]}


@router.get("/collections")
def collections(request: Request, atlas: Atlas) -> dict[str, Any]:
    """List the layers."""
    return {
        "links": [_link(request, "self", "collections")],
        "collections": [collection(request, atlas, name) for name in layers.NAMES],
    }


@router.get("/collections/{layer}")
def collection(request: Request, atlas: Atlas, layer: str) -> dict[str, Any]:
    """Describe one layer."""
    layers.columns_of(layer)
    links = [
        _link(request, "self", f"collections/{layer}"),
        _link(request, "items", f"collections/{layer}/items", GEOJSON),
        _link(request, "describedby", f"collections/{layer}/schema", "application/schema+json"),
    ]
    return {"id": layer, "title": layer, "itemType": "feature", "links": links}


@router.get("/collections/{layer}/schema")
def schema(atlas: Atlas, layer: str) -> JSONResponse:
    """Give the JSON Schema of a layer's features."""
    columns = {
        name: {"type": JSON_TYPES[kind]}
        for name, kind in layers.columns_of(layer).items()
        if name != "fid"
    }
    feature = {
        "type": "object",
        "properties": {"properties": {"type": "object", "properties": columns}},
    }
    return JSONResponse(feature, media_type="application/schema+json")


@router.get("/collections/{layer}/items")
def items(
    request: Request,
    atlas: Atlas,
    layer: str,
    box: BoundingBox,
    span_s: Span,
    limit: Annotated[int, Query(ge=1, description=f"At most {MOST_FEATURES:,} are given")] = 1000,
    after: Annotated[
        int, Query(ge=0, le=LARGEST_ID, description="The last id of the page before")
    ] = 0,
) -> JSONResponse:
    """Give a page of features. Follow the `next` link for more."""
    if unknown := sorted(set(request.query_params) - ITEM_PARAMETERS):
        raise BadParameterError(f"{unknown[0]}: no such parameter")
    if request.query_params.get("f", "json") not in ("json", "geojson"):
        raise BadParameterError("f: only json is served")
    limit = min(limit, MOST_FEATURES)
    rows = layers.read_page(atlas, layer, layers.Query(box, span_s, after), limit + 1)
    links = [{"rel": "self", "type": GEOJSON, "href": str(request.url)}]
    if len(rows) > limit:
        rest = request.url.include_query_params(after=rows[limit - 1].fid)
        links.append({"rel": "next", "type": GEOJSON, "href": str(rest)})
    features = _features(atlas, layer, rows[:limit])
    page = {
        "type": "FeatureCollection",
        "features": features,
        "numberReturned": len(features),
        "links": links,
    }
    return JSONResponse(page, media_type=GEOJSON)


@router.get("/collections/{layer}/items/{fid}")
def item(
    request: Request, atlas: Atlas, layer: str, fid: Annotated[int, Path(ge=0, le=LARGEST_ID)]
) -> JSONResponse:
    """Give one feature."""
    (feature,) = _features(atlas, layer, [layers.read_feature(atlas, layer, fid)])
    links = [
        _link(request, "self", f"collections/{layer}/items/{fid}", GEOJSON),
        _link(request, "collection", f"collections/{layer}"),
    ]
    return JSONResponse(feature | {"links": links}, media_type=GEOJSON)


def _features(atlas: Atlas, layer: str, rows: list[Row]) -> list[dict[str, Any]]:
    names = [name for name in layers.columns_of(layer) if name != "fid"]
    shapes = layers.geometry_of(rows) if layers.shape_of(layer) else [None] * len(rows)
    values_of = itemgetter(*(rows[0]._fields.index(name) if rows else 0 for name in names))
    return [
        {
            "type": "Feature",
            "id": row.fid,
            "geometry": shape and shape.__geo_interface__,
            "properties": dict(zip(names, values_of(row), strict=True)),
        }
        for row, shape in zip(rows, shapes, strict=True)
    ]
