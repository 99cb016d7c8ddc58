"""Find evidence that is to be removed, and delete it."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import select

from ripemap_atlas.records import FlightKey
from ripemap_atlas.store import alignments, answers, maps, tables
from ripemap_atlas.store.answers import Touched
from ripemap_atlas.store.base import Row, Store, in_chunks
from ripemap_atlas.store.tables import flights, photos, picked, pins, predictions

EVIDENCE_OF_A_PHOTO = (
    predictions,
    tables.previews,
    tables.features,
    tables.photo_notes,
    pins,
    tables.pending,
)
OF_AN_ORCHARD = (tables.cells, tables.holds, tables.samples, picked, flights, tables.orchards)


class PhotoKey(NamedTuple):
    fid: int
    flight: FlightKey


def photos_where(atlas: Store, **columns: str | int) -> list[PhotoKey]:
    """Find the photos whose columns have these values."""
    return _keys(atlas.rows(_KEYS.filter_by(**columns)))


def photos_examined_by(atlas: Store, model: str, **columns: str | int) -> list[PhotoKey]:
    examined = photos.c.fid.in_(select(predictions.c.photo).filter_by(model=model))
    return _keys(atlas.rows(_KEYS.filter_by(**columns).where(examined)))


_KEYS = select(*photos.c["fid", *FlightKey._fields]).order_by(photos.c.fid)


def _keys(rows: Sequence[Row]) -> list[PhotoKey]:
    return [PhotoKey(fid, FlightKey(*flight)) for fid, *flight in rows]


def model_names(atlas: Store) -> list[str]:
    return atlas.column(select(predictions.c.model).distinct().order_by(predictions.c.model))


def pin_count(atlas: Store, fids: Sequence[int]) -> int:
    return sum(atlas.count(pins, pins.c.photo.in_(chunk)) for chunk in in_chunks(fids))


def row_count(atlas: Store, table_name: str, **columns: str) -> int:
    table = tables.metadata.tables[table_name]
    return atlas.count(table, *(table.c[name] == value for name, value in columns.items()))


def delete_photo(atlas: Store, fid: int, touched: Touched) -> None:
    """Delete a photo with its evidence and answers, and add what it showed to `touched`."""
    answers.clear_photo_answers(atlas, fid, touched)
    alignments.forget_photo(atlas, fid)
    for table in EVIDENCE_OF_A_PHOTO:
        atlas.delete(table, photo=fid)
    atlas.delete(photos, fid=fid)


def delete_prediction(atlas: Store, fid: int, model: str) -> None:
    atlas.delete(predictions, photo=fid, model=model)


def delete_orphaned_picks(atlas: Store, orchard: str) -> None:
    """Delete the marks that belong to surveys which the orchard no longer has."""
    remaining = select(flights.c.survey).filter_by(orchard=orchard)
    atlas.execute(
        picked.delete().where(picked.c.orchard == orchard, sa.not_(picked.c.survey.in_(remaining)))
    )


def delete_orchard(atlas: Store, orchard: str) -> None:
    """Delete all that an orchard has but its photos, which must be gone already."""
    maps.delete_trees(atlas, orchard)
    for table in OF_AN_ORCHARD:
        atlas.delete(table, orchard=orchard)
