"""Pixels that a user has tied to a tree or a ground point."""

from pathlib import Path

import numpy as np

from ripemap_atlas.camera import missing_for_camera
from ripemap_atlas.frame import LocalFrame
from ripemap_atlas.locating import locate
from ripemap_atlas.store import pending
from ripemap_atlas.store.base import Store
from ripemap_schemas.errors import BadPhotoError, RipemapError
from ripemap_schemas.evidence import photo_id_of

FURTHEST_PIN_M = 20


def save_pin(
    atlas: Store,
    orchard: str,
    name: str,
    x: float,
    y: float,
    target: str | tuple[float, float],
) -> None:
    """Pin a pixel to a tree's id or a (lon, lat).

    A photo has one pin, so a second corrects the first.
    """
    photo = pending.load_photo(atlas, _photo_called(atlas, orchard, name), with_findings=False)
    if isinstance(target, str):
        places = atlas.rows(
            "SELECT lon, lat FROM trees WHERE orchard = ? AND tree_id = ?", orchard, target
        )
        if not places:
            raise RipemapError(f"the map has no tree {target!r}")
        target = tuple(places[0])
    try:
        seen = locate(photo.tags, x, y)
    except BadPhotoError as error:
        raise RipemapError(f"{name}: {error}") from error
    if seen.lon is None or seen.lat is None or missing_for_camera(photo.tags):
        raise RipemapError(f"{name}: that pixel cannot be placed on the ground")
    if (
        not np.linalg.norm(LocalFrame(seen.lon, seen.lat).to_metres(np.array([target])))
        < FURTHEST_PIN_M
    ):
        raise RipemapError(
            f"{name}: the pin is over {FURTHEST_PIN_M} m from what that pixel shows; longitude "
            "comes first"
        )
    atlas.upsert("pins", ("photo",), photo=photo.fid, x=x, y=y, lon=target[0], lat=target[1])


def _photo_called(atlas: Store, orchard: str, name: str) -> int:
    """By its file if that is at hand, else by the end of its stored name."""
    photo_id = photo_id_of(Path(name).read_bytes()) if Path(name).is_file() else None
    found = atlas.rows(
        """SELECT fid FROM photos WHERE orchard = ?1 AND (photo_id = ?2 OR ?2 IS NULL
        AND substr('/' || name, length(name) + 1 - length(?3)) = '/' || ?3)""",
        *(orchard, photo_id, name),
    )
    if len(found) != 1:
        raise RipemapError(
            f"{atlas.address}: has {len(found) or 'no'} photos called {name}; give its file"
        )
    return found[0][0]


def remove_pins(atlas: Store, orchard: str) -> None:
    atlas.execute(
        "DELETE FROM pins WHERE photo IN (SELECT fid FROM photos WHERE orchard = ?)", orchard
    )
