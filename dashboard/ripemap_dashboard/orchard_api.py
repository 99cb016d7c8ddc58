"""Serve the dashboard's page with an orchard's figures, pick list, trees and photos."""

from datetime import date
from typing import Annotated, Any

import shapely
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from ripemap_atlas.derive.advice import season_notice, survey_report
from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.picks import mark_picked
from ripemap_atlas.harvest.advice import DOUBTS
from ripemap_atlas.harvest.picklist import held_blocks, pick_list, title_of
from ripemap_atlas.store import activity, details, layers, ledger, surveys
from ripemap_atlas.store.photos import photo_count
from ripemap_common.errors import BadParameterError
from ripemap_dashboard.parameters import Atlas, BoundingBox, OrchardName, Survey
from ripemap_dashboard.snapshot import row_ends
from ripemap_schemas.envelope import Name

router = APIRouter(prefix="/api", tags=["Orchard"])
MOST_FOOTPRINTS, MOST_CELLS = 300, 4000
MOST_MARKED_AT_ONCE = 1_000_000


@router.get("/summary")
def summary(request: Request, atlas: Atlas, orchard: OrchardName, survey: Survey) -> JSONResponse:
    """Summarise an orchard: its trees by status and block, its surveys, drones and receipt."""
    with request.app.state.snapshots.current(atlas, orchard, survey) as snapshot:
        trees = snapshot and snapshot.summary(load_varieties(atlas, orchard))
    names = surveys.survey_names(atlas, orchard)
    return JSONResponse(
        {
            "orchard": orchard,
            "orchards": surveys.orchard_names(atlas),
            "surveys": names,
            "map": trees,
            "photos": None if trees else photo_count(atlas, orchard),
            "season_notice": None if survey else season_notice(atlas, orchard, date.today()),
            "flights": activity.tracks(atlas, orchard, survey or names[-1]) if names else [],
            "stream": activity.stream_state(atlas),
            "receipt": ledger.receipt(atlas).model_dump(),
            "rejects": activity.latest_rejects(atlas),
        }
    )


@router.get("/advice")
def advice(atlas: Atlas, orchard: OrchardName, survey: Survey) -> dict[str, Any]:
    """Say how much of the map a survey counted, by default the latest, and give the advice."""
    return survey_report(atlas, orchard, survey)._asdict()


@router.get("/view")
def view(
    request: Request,
    atlas: Atlas,
    orchard: OrchardName,
    survey: Survey,
    box: BoundingBox,
    footprints: bool = False,
) -> JSONResponse:
    """Give what to draw in a box: trees, patches of them or grid cells, and photos' footprints."""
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
            {"ring": ring, **{name: getattr(row, name) for name in columns}}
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
def tree(atlas: Atlas, orchard: OrchardName, survey: Survey, tree_id: str) -> dict[str, Any]:
    """Give a tree's history, any cause of doubt, and its fruit in the photos that show it best."""
    found = details.tree_details(atlas, orchard, tree_id, survey)
    return found | {
        "ripe_at": load_varieties(atlas, orchard).rule(found["variety"]).ripe_at,
        "advice": found["doubt"] and DOUBTS[found["doubt"]],
    }


@router.get("/photos")
def photos(
    atlas: Atlas, orchard: OrchardName, label: Annotated[str, Query(max_length=200)]
) -> list[dict[str, Any]]:
    """Find the photos with a label that contains some text."""
    return details.photos_labelled(atlas, orchard, label)


@router.get("/photos/{photo_id}")
def photo(atlas: Atlas, photo_id: str) -> dict[str, Any]:
    """Give a photo's top labels."""
    return details.photo_details(atlas, photo_id)


@router.get("/photos/{photo_id}/preview")
def preview(atlas: Atlas, photo_id: str) -> Response:
    """Give a small JPEG of a photo."""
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
    orchard: OrchardName,
    survey: Survey,
    block: str | None = None,
    variety: str | None = None,
    nearly: bool = False,
    least_ripe: Annotated[
        float, Query(ge=0, le=1, description="A run's lowest share of ripe fruit")
    ] = 0,
) -> JSONResponse:
    """List the runs of ready trees in walking order, picked ones too, and each row's ends."""
    with request.app.state.snapshots.current(atlas, orchard, survey) as snapshot:
        trees = [
            tree
            for tree in (snapshot.trees if snapshot else [])
            if block in (None, tree.block) and variety in (None, tree.variety)
        ]
    places = {tree.tree_id: (tree.lon, tree.lat) for tree in trees}
    statuses = ("ready", "nearly") if nearly else ("ready",)
    runs = pick_list(trees, load_varieties(atlas, orchard), statuses)
    runs = [run for run in runs if run.ripe_share >= least_ripe]
    return JSONResponse(
        {
            "title": title_of(runs, len(trees)),
            "runs": [
                {**run._asdict(), "ends": [places.get(run.first_tree), places.get(run.last_tree)]}
                for run in runs
            ],
            "rows": row_ends(trees),
            "held": [{"block": name, "reason": why} for name, why in held_blocks(trees).items()],
        }
    )


class Picked(BaseModel):
    """Some trees by their ids, and whether they are picked."""

    trees: list[Name] = Field(max_length=MOST_MARKED_AT_ONCE)
    picked: bool


@router.put("/picked", status_code=204)
def put_picked(orchard: OrchardName, survey: Survey, atlas: Atlas, mark: Picked) -> None:
    """Mark trees as picked, or not. A tree's mark lapses when it is surveyed again."""
    atlas.stop_reading()
    day = date.today() if mark.picked else None
    mark_picked(atlas, orchard, survey, mark.trees, day)
