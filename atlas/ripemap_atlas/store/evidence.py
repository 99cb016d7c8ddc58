"""Write what a photo brought: its tags, its predictions, its preview and its features."""

import json
from typing import NamedTuple

from ripemap_atlas.records import FlightKey
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import features, photo_notes, photos, predictions, previews
from ripemap_schemas.examined import Prediction
from ripemap_schemas.photo import PhotoTags

POSE_COLUMNS = {"lon", "lat", "height_m", "yaw", "pitch", "roll"}


class PhotoEntry(NamedTuple):
    """A photo's row. `shrunk` is set until the original has come."""

    photo_id: str
    name: str
    drone: str
    flight: FlightKey
    tags: PhotoTags
    size_bytes: int
    shrunk: bool


class PredictionEntry(NamedTuple):
    """How a stored prediction was made. Of two for one photo and model, the higher grade wins."""

    version: str
    fruit_mm: float | None
    every_pixel: bool
    grade: int


def find_entry(atlas: Store, photo_id: str) -> tuple[int, PhotoEntry] | None:
    """Give a stored photo's fid and its row."""
    row = atlas.find_one(photos, photo_id=photo_id)
    if row is None:
        return None
    flight, tags = (
        FlightKey(row.orchard, row.survey, row.flight),
        PhotoTags.model_validate_json(row.tags),
    )
    return row.fid, PhotoEntry(
        photo_id, row.name, row.drone, flight, tags, row.size_bytes, bool(row.shrunk)
    )


def save_entry(atlas: Store, entry: PhotoEntry) -> int:
    """Add or replace a photo's row, with the notes on its tags. Returns its fid."""
    tags = entry.tags
    atlas.upsert(
        photos,
        ["photo_id"],
        photo_id=entry.photo_id,
        name=entry.name,
        drone=entry.drone,
        **entry.flight._asdict(),
        **tags.pose.model_dump(include=POSE_COLUMNS),
        **tags.model_dump(include={"width", "height", "taken_at"}),
        clock_s=tags.clock_s,
        focal_px=round(tags.lens.focal_x, 1) if tags.lens else None,
        size_bytes=entry.size_bytes,
        shrunk=int(entry.shrunk),
        tags=tags.model_dump_json(),
    )
    fid = atlas.find(photos, photo_id=entry.photo_id)[0].fid
    atlas.delete(photo_notes, photo=fid)
    for note in tags.notes:
        atlas.add(photo_notes, photo=fid, note=note)
    return fid


def find_prediction(atlas: Store, fid: int, model: str) -> PredictionEntry | None:
    row = atlas.find_one(predictions, photo=fid, model=model)
    return (
        PredictionEntry(row.version, row.fruit_mm, bool(row.every_pixel), row.grade)
        if row
        else None
    )


def save_prediction(atlas: Store, fid: int, prediction: Prediction, grade: int) -> None:
    values = prediction.model_dump()
    values |= {"labels": json.dumps(values["labels"]), "every_pixel": int(prediction.every_pixel)}
    atlas.upsert(predictions, ["photo", "model"], photo=fid, grade=grade, **values)


def save_preview(atlas: Store, fid: int, jpeg: bytes, replace: bool) -> None:
    """Store a photo's preview if it has none, or if `replace` is set."""
    if replace:
        atlas.delete(previews, photo=fid)
    atlas.add(previews, photo=fid, jpeg=jpeg)


def save_features(atlas: Store, fid: int, packed: bytes, replace: bool) -> bool:
    """Store a photo's features if it has none, or if `replace` is set. Returns whether it did."""
    if replace:
        delete_features(atlas, fid)
    return atlas.add(features, photo=fid, features=packed)


def delete_features(atlas: Store, fid: int) -> None:
    atlas.delete(features, photo=fid)
