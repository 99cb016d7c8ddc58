"""Read stored photos with their evidence."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.records import Correction, FlightKey, StoredPhoto
from ripemap_atlas.store.base import Row, Store
from ripemap_atlas.store.tables import alignments, photos, predictions
from ripemap_schemas.examined import Prediction
from ripemap_schemas.photo import PhotoTags

PHOTO = (
    select(
        *photos.c["fid", "photo_id", "orchard", "flight", "survey", "tags"],
        *alignments.c["correction", "tracks"],
    )
    .select_from(photos.outerjoin(alignments, alignments.c.photo == photos.c.fid))
    .where(photos.c.fid == sa.bindparam("fid"))
)


def in_flight(key: FlightKey) -> sa.ColumnElement:
    """Build the condition that a photo belongs to a flight."""
    return sa.and_(*(photos.c[column] == value for column, value in key._asdict().items()))


class UnparsedPhoto(NamedTuple):
    """A photo's rows as they were read. Parsing them can fail, and needs no connection."""

    row: Row
    predictions: Sequence[Row]

    def parse(self) -> StoredPhoto:
        parsed: dict[str, Any] = {
            "tags": PhotoTags.model_validate_json(self.row.tags),
            "correction": self.row.correction
            and Correction.model_validate_json(self.row.correction),
            "predictions": [
                Prediction(**each._asdict() | {"labels": json.loads(each.labels)})
                for each in sorted(self.predictions, key=lambda each: each.model)
            ],
        }
        return StoredPhoto(**self.row._asdict() | parsed)


def read_photo(atlas: Store, fid: int, with_predictions: bool = True) -> UnparsedPhoto:
    own = atlas.find(predictions, photo=fid) if with_predictions else ()
    return UnparsedPhoto(atlas.rows(PHOTO, fid=fid)[0], own)


def load_photo(atlas: Store, fid: int, with_predictions: bool = True) -> StoredPhoto:
    return read_photo(atlas, fid, with_predictions).parse()


def find_photo(atlas: Store, photo_id: str) -> StoredPhoto | None:
    row = atlas.find_one(photos, photo_id=photo_id)
    return load_photo(atlas, row.fid) if row else None


def photos_of_flight(atlas: Store, key: FlightKey, latest: int | None = None) -> list[int]:
    """Give the fids of a flight's photos, or of its `latest`, in the order of their times."""
    newest_first = photos.c.clock_s.desc().nulls_last(), photos.c.photo_id.desc()
    query = select(photos.c.fid).where(in_flight(key)).order_by(*newest_first).limit(latest)
    return atlas.column(query)[::-1]


def photo_count(atlas: Store, orchard: str) -> int:
    return atlas.count(photos, photos.c.orchard == orchard)


def shrunk_count(atlas: Store, key: FlightKey) -> int:
    return atlas.count(photos, in_flight(key), photos.c.shrunk == 1)


def photos_called(atlas: Store, name: str, orchard: str | None) -> dict[int, str]:
    """Give, by fid, the names of the photos that have this id or whose path ends in this name."""
    path = sa.literal("/").concat(photos.c.name)
    ending = func.substr(path, func.length(photos.c.name) + 1 - sa.literal(len(name), sa.Integer))
    query = select(*photos.c["fid", "name"]).where(
        (photos.c.photo_id == name) | (ending == f"/{name}")
    )
    return atlas.mapping(query.filter_by(orchard=orchard) if orchard else query)


def positions(atlas: Store, orchard: str) -> list[tuple[float, float]]:
    """Give the (lon, lat) of each of an orchard's photos."""
    query = select(photos.c.lon, photos.c.lat).filter_by(orchard=orchard)
    return [(lon, lat) for lon, lat in atlas.rows(query)]
