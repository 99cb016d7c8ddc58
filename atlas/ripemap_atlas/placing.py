"""From one photo's evidence to where it lies and what it shows there."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.arrays import Floats
from ripemap_atlas.camera import camera_of, unaimed_sigma_m
from ripemap_atlas.cells import cell_of, cells_under
from ripemap_atlas.frame import LocalFrame
from ripemap_atlas.matching import match_points
from ripemap_atlas.orchard import Orchard
from ripemap_schemas.evidence import Finding
from ripemap_schemas.photo import PhotoTags

Columns = dict[str, list]


@dataclass(frozen=True)
class StoredPhoto:
    fid: int
    photo_id: str
    orchard: str
    flight: str
    survey: str
    tags: PhotoTags
    findings: list[Finding]


@dataclass
class Placement:
    """Each table is a dictionary of columns, for the store to add the photo's keys to."""

    photo: StoredPhoto
    footprint: shapely.Polygon | None
    sigma_m: float
    detections: list[Columns] = field(default_factory=list)
    tree_views: Columns = field(default_factory=dict)
    cell_views: Columns = field(default_factory=dict)


def place_photo(photo: StoredPhoto, orchard: Orchard | None) -> Placement:
    pose = photo.tags.pose
    lon_lat = np.array([[pose.lon, pose.lat]], float)
    frame = orchard.frame if orchard and orchard.is_near(lon_lat) else LocalFrame(*lon_lat[0])
    mapped = orchard if orchard and frame is orchard.frame else None
    camera = camera_of(photo.tags, frame)
    if camera is None:
        middle, sigma_m = frame.to_metres(lon_lat), unaimed_sigma_m(pose)
        outline = shapely.get_coordinates(shapely.Point(middle[0]).buffer(sigma_m, 4))
    else:
        point = camera.on_ground(np.divide([camera.size], 2))
        middle, outline = point[:, :2], camera.footprint()[:, :2]
        sigma_m = float(np.nan_to_num(camera.sigma_at(point)[0], nan=unaimed_sigma_m(pose)))
    footprint = _polygon(frame.to_outline(outline))
    placement = Placement(photo, footprint, round(sigma_m, 2))
    placement.detections.append(_label_rows(photo, middle, sigma_m, frame, mapped))
    if mapped and camera and footprint:
        trees = mapped.trees_within(outline)
        placement.tree_views = {"tree_id": mapped.trees.tree_id.to_numpy()[trees].tolist()}
    elif not orchard and footprint:
        cells, shares = (
            cells_under(footprint, lon_lat[0]) if camera else (cell_of(lon_lat), np.zeros(1))
        )
        labels = [finding.labels[0].label for finding in photo.findings if finding.labels]
        placement.cell_views = {
            "cell": [f"{column}/{band}" for column, band in cells.tolist()],
            "share": shares.tolist(),
            "label": [labels[0] if labels else None] * len(cells),
        }
    return placement


def _polygon(outline: Floats) -> shapely.Polygon | None:
    if len(outline) < 3:
        return None
    polygon = shapely.Polygon(outline)
    polygon = polygon if polygon.is_valid else polygon.convex_hull
    return polygon if polygon.area else None


def _label_rows(
    photo: StoredPhoto, middle: Floats, sigma_m: float, frame: LocalFrame, orchard: Orchard | None
) -> Columns:
    """A label is about the whole picture, so it lies where the picture's middle does."""
    labels = [(finding.model, label) for finding in photo.findings for label in finding.labels]
    points = np.repeat(middle, len(labels), axis=0)
    matches = match_points(orchard, points, sigma_m).named(orchard) if orchard else pd.DataFrame()
    return {
        "model": [model for model, _ in labels],
        "label": [label.label for _, label in labels],
        "score": [round(label.score, 5) for _, label in labels],
        "lon_lat": frame.to_degrees(points).tolist(),
        "sigma_m": [round(sigma_m, 2)] * len(labels),
        **matches.to_dict("list"),
    }
