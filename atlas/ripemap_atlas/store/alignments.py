"""What alignment reads and keeps: features, ties, pins and corrections."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import select

from ripemap_atlas.records import Correction, FlightKey
from ripemap_atlas.store import pending
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.photos import in_flight
from ripemap_atlas.store.tables import alignments, features, photos, pins, ties

ALIGNED_PHOTOS = photos.join(alignments, alignments.c.photo == photos.c.fid)


class AlignedPhoto(NamedTuple):
    """A photo's correction, and how far that moved and turned it."""

    name: str
    shifted_m: float
    turned_deg: float
    correction: Correction


class StoredPin(NamedTuple):
    """A pixel of a photo, and the place on the ground that it shows."""

    x: float
    y: float
    lon: float
    lat: float


def features_of(atlas: Store, photo: int) -> bytes:
    row = atlas.find_one(features, photo=photo)
    return row.features if row else b""


def ties_from(atlas: Store, photo: int) -> dict[int, bytes]:
    """Give the stored tie points between a photo and others, by the other's fid."""
    return {row.b: row.pixels for row in atlas.find(ties, a=photo)}


def save_ties(atlas: Store, pixels: Mapping[tuple[int, int], bytes]) -> None:
    rows = [{"a": a, "b": b, "pixels": tied} for (a, b), tied in pixels.items()]
    atlas.execute_many(atlas.insertion(ties).on_conflict_do_nothing(), rows)


def save_alignment(atlas: Store, photo: int, correction: Correction, tracks: bytes) -> None:
    """Keep a photo's correction and its fruit's tracks, and have it georeferenced again."""
    values = {"correction": correction.model_dump_json(), "tracks": tracks}
    atlas.upsert(alignments, ["photo"], photo=photo, **values)
    pending.mark_photo(atlas, photo)


def forget_photo(atlas: Store, photo: int) -> None:
    """Drop a photo's correction and its ties."""
    atlas.delete(alignments, photo=photo)
    atlas.delete(ties, a=photo)
    atlas.delete(ties, b=photo)


def is_aligned(atlas: Store, orchard: str) -> bool:
    """Say whether an orchard's photos are aligned, which those stored with `--no-align` are not."""
    own = select(photos.c.fid).filter_by(orchard=orchard)
    return any(
        atlas.value(own.join(table, table.c.photo == photos.c.fid).limit(1))
        for table in (features, alignments)
    )


def corrections_of(atlas: Store, key: FlightKey) -> list[AlignedPhoto]:
    """Give those of a flight's photos that are aligned, in the order of their times."""
    rows = atlas.rows(
        select(*photos.c["name", "shifted_m", "turned_deg"], alignments.c.correction)
        .select_from(ALIGNED_PHOTOS)
        .where(in_flight(key))
        .order_by(photos.c.clock_s.nulls_first(), photos.c.name)
    )
    return [
        AlignedPhoto(name, shifted_m or 0, turned_deg or 0, Correction.model_validate_json(text))
        for name, shifted_m, turned_deg, text in rows
    ]


def all_pins(atlas: Store) -> dict[int, StoredPin]:
    """Give every pin, by its photo's fid."""
    return {pin.photo: StoredPin(pin.x, pin.y, pin.lon, pin.lat) for pin in atlas.find(pins)}


def save_pin(atlas: Store, photo: int, x: float, y: float, lon: float, lat: float) -> None:
    atlas.upsert(pins, ["photo"], photo=photo, x=x, y=y, lon=lon, lat=lat)


def remove_pins(atlas: Store, orchard: str) -> None:
    own = select(photos.c.fid).filter_by(orchard=orchard)
    atlas.execute(pins.delete().where(pins.c.photo.in_(own)))
