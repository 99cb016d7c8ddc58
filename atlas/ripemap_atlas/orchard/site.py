"""Choose the frame for a photo's geometry: the map's if it is near the map, or else its own."""

from typing import NamedTuple

from ripemap_atlas.geometry.camera import Camera, camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.terrain import LEVEL
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.records import Correction, StoredPhoto
from ripemap_schemas.photo import PhotoTags


class Site(NamedTuple):
    """The local frame in which a photo is georeferenced, and the map if the photo is near it."""

    frame: LocalFrame
    orchard: Orchard | None

    def camera(self, tags: PhotoTags, correction: Correction | None = None) -> Camera | None:
        """Build a photo's camera in this frame, with any correction; None if tags are missing."""
        camera = camera_of(tags, self.frame, self.orchard.terrain if self.orchard else LEVEL)
        return camera.corrected(correction) if camera and correction else camera


def site_of(photo: StoredPhoto, orchard: Orchard | None) -> Site:
    """Give the map's site if the photo is near the map, or else one centred on the photo."""
    if orchard and orchard.is_near(photo.lon_lat):
        return Site(orchard.frame, orchard)
    return Site(LocalFrame(*photo.lon_lat[0]), None)
