"""Count what a survey's photos failed to show, and why. `harvest/advice.py` words it."""

from datetime import date

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.records import PhotoGroup, PhotoShortfalls, RowCoverage, day_of
from ripemap_atlas.store import surveys
from ripemap_atlas.store.base import Store, unindexed
from ripemap_atlas.store.shown_status import IS_IN_DOUBT
from ripemap_atlas.store.tables import (
    cell_views,
    flights,
    georeferencing_failures,
    photo_notes,
    photos,
    predictions,
    tree_surveys,
    trees,
)

PHOTO_COUNT = func.count(photos.c.fid.distinct()).label("photos")
EXAMPLE = func.min(photos.c.name).label("example")
IS_UNAIMED = (
    photos.c.yaw.is_(None)
    | photos.c.pitch.is_(None)
    | photos.c.height_m.is_(None)
    | photos.c.focal_px.is_(None)
)
_found = tree_surveys.c
TREE_STATES = {
    "not_seen": _found.survey.is_(None),
    "not_counted": _found.survey.is_not(None) & _found.fruit.is_(None),
    "one_side": _found.sides == 1,
    "in_doubt": IS_IN_DOUBT,
}


def _of_survey(orchard: str, survey: str) -> sa.ColumnElement:
    return (photos.c.orchard == orchard) & (photos.c.survey == survey)


def _photos_with(table: sa.Table) -> sa.Join:
    return photos.join(table, table.c.photo == photos.c.fid)


def photo_shortfalls(atlas: Store, orchard: str, survey: str) -> PhotoShortfalls:
    of_survey, found = _of_survey(orchard, survey), predictions.c
    not_searched = of_survey & found.fruit.is_(None) & found.flaw.is_(None)
    ((too_high, fruit_px, highest_m),) = atlas.rows(
        select(PHOTO_COUNT, func.avg(found.fruit_px), func.min(found.highest_m))
        .select_from(_photos_with(predictions))
        .where(not_searched, found.fruit_px.is_not(None))
    )
    unscaled = atlas.value(
        select(PHOTO_COUNT)
        .select_from(_photos_with(predictions))
        .where(not_searched, found.fruit_px.is_(None), photos.c.height_m <= 0, ~IS_UNAIMED)
        # A classifier's prediction has no fruit either.
        .where(found.labels == "[]")
    )
    return PhotoShortfalls(
        unaimed=atlas.count(photos, of_survey, IS_UNAIMED),
        unscaled=unscaled,
        too_high=too_high,
        fruit_px=fruit_px,
        highest_m=highest_m,
        flaws=_photos_by(atlas, found.flaw, of_survey),
        notes=_photos_by(atlas, photo_notes.c.note, of_survey),
    )


def failed_photos(atlas: Store, orchard: str) -> list[PhotoGroup]:
    """Group an orchard's photos that could not be georeferenced, by the reason."""
    of_orchard = unindexed(photos.c.orchard) == orchard
    return _photos_by(atlas, georeferencing_failures.c.reason, of_orchard)


def _photos_by(atlas: Store, cause: sa.Column, which_photos: sa.ColumnElement) -> list[PhotoGroup]:
    query = select(cause, PHOTO_COUNT, EXAMPLE).select_from(_photos_with(cause.table))
    rows = atlas.rows(query.where(which_photos, cause.is_not(None)).group_by(cause).order_by(cause))
    return list(map(PhotoGroup._make, rows))


def off_map(atlas: Store, orchard: str) -> tuple[int, str | None]:
    """Count the photos of an orchard with a map that are not of it, and name one.

    They lie so far from it that they fill grid cells, or no photo of their flight shows a tree.
    """
    own = photos.alias()
    is_far = own.c.fid.in_(select(cell_views.c.photo).filter_by(orchard=orchard))
    astray = select(flights.c.survey, flights.c.flight).where(
        flights.c.orchard == orchard,
        ~sa.exists().where(surveys.IS_OF_FLIGHT, surveys.SHOWS_A_TREE),
        sa.exists().where(surveys.IS_OF_FLIGHT, ~IS_UNAIMED, photos.c.sigma_m.is_not(None)),
    )
    is_astray = sa.tuple_(own.c.survey, own.c.flight).in_(astray)
    query = select(func.count().label("photos"), func.min(own.c.name).label("example"))
    ((count, example),) = atlas.rows(query.where(own.c.orchard == orchard, is_far | is_astray))
    return count, example


def last_stored(atlas: Store, orchard: str) -> tuple[str, date | None] | None:
    """Give the survey and the day of the photo that reached an orchard last."""
    query = select(photos.c.survey, photos.c.taken_at).where(unindexed(photos.c.orchard) == orchard)
    last = atlas.execute(query.order_by(photos.c.fid.desc()).limit(1)).first()
    return (last.survey, day_of(last.taken_at)) if last else None


def coverage_by_row(atlas: Store, orchard: str, survey: str) -> list[RowCoverage]:
    """Count each row's trees by their state in a survey, apart for each cause of doubt."""
    group = trees.c.block, trees.c.row, _found.doubt
    counts = (func.count(sa.case((state, 1))).label(name) for name, state in TREE_STATES.items())
    rows = atlas.rows(
        select(*group, func.count().label("trees"), *counts)
        .select_from(surveys.in_survey(trees, survey))
        .where(trees.c.orchard == orchard)
        .group_by(*group)
    )
    return [RowCoverage(**row._asdict()) for row in rows]


def trees_with_note(atlas: Store, orchard: str, note: str) -> int:
    return atlas.count(trees, trees.c.orchard == orchard, trees.c.note == note)
