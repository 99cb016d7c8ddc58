"""What the page asks for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import shapely
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from ripemap_atlas.picklist import pick_list
from ripemap_atlas.store import activity, details, layers, ledger, maps, surveys
from ripemap_atlas.store.base import Store
from ripemap_dashboard.parameters import Atlas, BoundingBox, Orchard, Survey
from ripemap_dashboard.snapshot import Snapshot, row_ends
from ripemap_schemas.envelope import Name
from ripemap_schemas.errors import BadParameterError, NotFoundError

router = APIRouter(prefix="/api", tags=["Orchard"])
MOST_SNAPSHOTS, MOST_FOOTPRINTS, MOST_CELLS = 4, 300, 4000


class Snapshots:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple, Snapshot] = {}

    @contextmanager
    def current(self, atlas: Store, orchard: str, survey: str | None) -> Iterator[Snapshot | None]:
        """None for an orchard without a map."""
        identity = maps.map_identity(atlas, orchard)
        if identity is None:
            yield None
            return
        key = identity, orchard, survey
        with self._lock:
            self._kept[key] = snapshot = self._kept.pop(key, None) or Snapshot(
                atlas, orchard, survey
            )
            if len(self._kept) > MOST_SNAPSHOTS:
                del self._kept[next(iter(self._kept))]
            snapshot.catch_up(atlas)
            yield snapshot


@router.get("/summary")
def summary(request: Request, atlas: Atlas, orchard: Orchard, survey: Survey) -> JSONResponse:
    """An orchard's trees by status and block, its surveys, the drones and the receipt."""
    with request.app.state.snapshots.current(atlas, orchard, survey) as snapshot:
        trees = snapshot and snapshot.summary()
    names = surveys.survey_names(atlas, orchard)
    return JSONResponse(
        {
            "orchard": orchard,
            "orchards": surveys.orchard_names(atlas),
            "surveys": names,
            "map": trees,
            "flights": activity.tracks(atlas, orchard, survey or names[-1]) if names else [],
            "stream": activity.stream_state(atlas),
            "receipt": ledger.receipt(atlas).model_dump(),
            "rejects": activity.latest_rejects(atlas),
        }
    )


@router.get("/view")
def view(
    request: Request,
    atlas: Atlas,
    orchard: Orchard,
    survey: Survey,
    box: BoundingBox,
    footprints: bool = False,
) -> JSONResponse:
    """What to draw in a box: trees, patches of them or grid cells, and photos' footprints."""
    if box is None:
        raise BadParameterError("bbox: is required")
    with request.app.state.snapshots.current(atlas, orchard, survey) as snapshot:
        trees = snapshot and snapshot.view(box)
    shown = survey or next(reversed(surveys.survey_names(atlas, orchard)), "")

    def outlines(layer: str, columns: tuple[str, ...], most: int) -> list[dict[str, Any]]:
        rows = layers.latest_in_box(atlas, layer, box, orchard, shown, most)
        rings = (
            shapely.get_coordinates(shape).round(7).tolist() for shape in layers.geometry_of(rows)
        )
        return [
            {"ring": ring, **{name: row[name] for name in columns}}
            for row, ring in zip(rows, rings, strict=True)
        ]

    return JSONResponse(
        {
            "trees": trees,
            "cells": [] if trees else outlines("cells", ("fruit", "ripe_share"), MOST_CELLS),
            "photos": outlines("photos", ("photo_id",), MOST_FOOTPRINTS)
            if footprints or not trees
            else [],
        }
    )


@router.get("/tree")
def tree(atlas: Atlas, orchard: Orchard, survey: Survey, tree_id: str) -> dict[str, Any]:
    """A tree's history, and its fruit in the photos that show it best."""
    found = details.tree_details(atlas, orchard, tree_id, survey)
    return found | {
        "ripe_at": surveys.load_varieties(atlas, orchard).rule(found["variety"]).ripe_at
    }


@router.get("/photos")
def photos(
    atlas: Atlas, orchard: Orchard, label: Annotated[str, Query(max_length=200)]
) -> list[dict[str, Any]]:
    """The photos with a label that contains some text."""
    return details.photos_labelled(atlas, orchard, label)


@router.get("/photos/{photo_id}")
def photo(atlas: Atlas, photo_id: str) -> dict[str, Any]:
    """A photo's top labels."""
    return details.photo_details(atlas, photo_id)


@router.get("/photos/{photo_id}/preview")
def preview(atlas: Atlas, photo_id: str) -> Response:
    """A small JPEG of a photo."""
    return Response(
        details.preview_of(atlas, photo_id),
        200,
        {"Cache-Control": "private, max-age=86400"},
        "image/jpeg",
    )


@router.get("/picklist")
def picklist(
    request: Request,
    atlas: Atlas,
    orchard: Orchard,
    survey: Survey,
    block: str | None = None,
    variety: str | None = None,
    nearly: bool = False,
    least_ripe: Annotated[
        float, Query(ge=0, le=1, description="A run's lowest share of ripe fruit")
    ] = 0,
) -> JSONResponse:
    """Runs of ready trees in walking order, picked rows included, and the ends of each row."""
    with request.app.state.snapshots.current(atlas, orchard, survey) as snapshot:
        trees = [
            t
            for t in (snapshot.trees if snapshot else [])
            if block in (None, t["block"]) and variety in (None, t["variety"])
        ]
    places = {tree["tree_id"]: (tree["lon"], tree["lat"]) for tree in trees}
    picked = {tree["tree_id"] for tree in trees if tree["picked"]}
    open_rows = {
        (tree["block"], tree["row"])
        for tree in trees
        if tree["sure_of"] == "row" and not tree["picked"]
    }
    runs = pick_list(
        trees, surveys.load_varieties(atlas, orchard), ("ready", "nearly") if nearly else ("ready",)
    )
    return JSONResponse(
        {
            "runs": [
                {
                    **run._asdict(),
                    "picked": {run.first_tree, run.last_tree} <= picked
                    or (run.sure_of == "row" and (run.block, run.row) not in open_rows),
                    "ends": [places.get(run.first_tree), places.get(run.last_tree)],
                }
                for run in runs
                if run.ripe_share >= least_ripe
            ],
            "rows": row_ends(trees),
            "held": [
                {"block": name, "reason": why}
                for name, why in dict.fromkeys((t["block"], t["held"]) for t in trees if t["held"])
            ],
        }
    )


class Picked(BaseModel):
    block: Name | None
    row: Name
    picked: bool


@router.put("/picked", status_code=204)
def put_picked(orchard: Orchard, survey: Survey, atlas: Atlas, mark: Picked) -> None:
    """Mark a row as picked, or not. The mark lapses when the row is surveyed again."""
    atlas.stop_reading()
    if not surveys.mark_picked(atlas, orchard, survey, mark.block, mark.row, mark.picked):
        raise NotFoundError("row: there is no such one")
