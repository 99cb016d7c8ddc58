"""Project one pixel of one photo onto the ground, as `ripemap locate` does."""

from typing import NamedTuple

import numpy as np

from ripemap_atlas.geometry.camera import unaimed_sigma_m
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.site import Site
from ripemap_atlas.records import Correction
from ripemap_common.errors import BadPhotoError
from ripemap_schemas.photo import NO_POSITION, PhotoTags


class Location(NamedTuple):
    """A ground point in degrees, and its standard deviation; all None if the ray misses."""

    lon: float | None = None
    lat: float | None = None
    sigma_m: float | None = None


def locate(
    tags: PhotoTags,
    x: float,
    y: float,
    site: Site | None = None,
    correction: Correction | None = None,
) -> Location:
    """Find the ground point that the pixel (x, y) of the upright picture shows.

    Without a `site` the ground is level. A photo with too few tags for a camera model, or from
    below that ground, gives its own position with a wide error. Raises if it has no position, or
    the pixel is outside it.
    """
    pose = tags.pose
    if pose.lon is None or pose.lat is None:
        raise BadPhotoError(NO_POSITION)
    if not (0 <= x <= tags.width and 0 <= y <= tags.height):
        raise BadPhotoError(f"({x:g}, {y:g}) is outside its {tags.width} x {tags.height} pixels")
    site = site or Site(LocalFrame(pose.lon, pose.lat), None)
    camera = site.camera(tags, correction)
    if camera is None or camera.height_m <= 0:
        return Location(pose.lon, pose.lat, unaimed_sigma_m(pose))
    point = camera.on_ground(np.array([[x, y]]))
    if np.isnan(point).any():
        return Location()
    lon, lat = site.frame.to_degrees(point)[0].tolist()
    return Location(lon, lat, round(float(camera.sigma_at(point)[0]), 2))
