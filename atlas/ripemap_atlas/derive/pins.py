"""Pin a pixel of a photo to a tree or a ground point, as a control point for alignment."""

import os
from pathlib import Path

import numpy as np

from ripemap_atlas.geometry.camera import missing_for_camera
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.ground_points import locate
from ripemap_atlas.store import alignments, maps, photos
from ripemap_atlas.store.base import Store
from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_schemas.examined import photo_id_of

FURTHEST_PIN_M = 20


def add_pin(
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
    photo = photos.load_photo(atlas, photo_called(atlas, name, orchard), with_predictions=False)
    if isinstance(target, str):
        if (place := maps.place_of_tree(atlas, orchard, target)) is None:
            raise RipemapError(f"the map has no tree {target!r}")
        target = place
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
    alignments.save_pin(atlas, photo.fid, x, y, *target)


def photo_called(atlas: Store, name: str, orchard: str | None) -> int:
    """Find a stored photo's fid by its file if that is at hand, else by its name or its id."""
    is_file = os.path.isfile(name)  # noqa: PTH113 - it takes a name that is too long for a path
    found = photos.photos_called(
        atlas, photo_id_of(Path(name).read_bytes()) if is_file else name, orchard
    )
    if not found:
        raise RipemapError(f"{atlas.address}: has no photo {name}")
    if len(found) > 1:
        raise RipemapError(
            f"{atlas.address}: has {len(found)} photos called {name}; give its file, its photo_id "
            f"or more of its path, as in {min(found.values())}"
        )
    return next(iter(found))
