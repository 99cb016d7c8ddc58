"""From one photo's evidence to where it lies and what it shows there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from ripemap_atlas.arrays import Floats
from ripemap_atlas.camera import Camera, Correction, camera_of, unaimed_sigma_m
from ripemap_atlas.cells import cell_of, cells_under
from ripemap_atlas.distinct import POINT_TYPE
from ripemap_atlas.frame import LocalFrame
from ripemap_atlas.matching import match_points
from ripemap_atlas.orchard import Orchard
from ripemap_atlas.sighting import Viewpoint, locate_fruit, sight_trees
from ripemap_atlas.terrain import LEVEL
from ripemap_atlas.varieties import Varieties
from ripemap_schemas.evidence import FRUIT_KEYS, FRUIT_MODEL_NAME, Finding, unpack_fruit
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M
from ripemap_schemas.photo import PhotoTags

Columns = dict[str, Sequence]
FRUIT = "fruit"


@dataclass(frozen=True)
class StoredPhoto:
    fid: int
    photo_id: str
    orchard: str
    flight: str
    survey: str
    tags: PhotoTags
    findings: list[Finding]
    correction: Correction | None = None
    depths: bytes | None = None

    @property
    def lon_lat(self) -> Floats:
        return np.array([[self.tags.pose.lon, self.tags.pose.lat]], float)

    @property
    def counted(self) -> Finding | None:
        """The finding by which trees are counted.

        A grower's own detector of fruit comes first, then the built-in one, and last a detector
        that does not say what it counts. One that counts anything else is never used.
        """
        of_fruit = [f for f in self.findings if f.fruit is not None and f.counts in (FRUIT, None)]
        return min(of_fruit, key=lambda f: (_rank_as_counter(f), f.model), default=None)


def _rank_as_counter(finding: Finding) -> int:
    if finding.model == FRUIT_MODEL_NAME:
        return 1
    return 0 if finding.counts == FRUIT else 2


@dataclass
class Placement:
    """Each table is a dictionary of columns, for the store to add the photo's keys to."""

    photo: StoredPhoto
    footprint: shapely.Polygon | None = None
    sigma_m: float = 0.0
    detections: list[Columns] = field(default_factory=list)
    tree_views: Columns = field(default_factory=dict)
    cell_views: Columns = field(default_factory=dict)


def fruit_of(finding: Finding | None) -> Floats:
    """Rows of (x, y, radius, score, ripeness)."""
    return unpack_fruit(finding.fruit if finding else None)


def depths_of(photo: StoredPhoto, finding: Finding | None) -> Floats:
    """How far away alignment found each fruit to be; NaN where it did not."""
    depths, count = np.frombuffer(photo.depths or b"", "<f4").astype(float), len(fruit_of(finding))
    return depths if finding is photo.counted and len(depths) == count else np.full(count, np.nan)


def fruit_in_the_open(photo: StoredPhoto, finding: Finding | None, camera: Camera) -> Floats:
    """With no canopies to meet: at its measured depth, or else where fruit usually hangs."""
    pixels = fruit_of(finding)[:, :2]
    measured = camera.position + depths_of(photo, finding)[:, None] * camera.rays(pixels)
    usual = camera.on_ground(pixels, min(FRUIT_LEVEL_M, camera.height_m / 2))
    return np.where(np.isnan(measured), usual, measured)


class Setting(NamedTuple):
    """The frame in which a photo is placed, and the map if the photo is near it."""

    frame: LocalFrame
    orchard: Orchard | None

    def camera(self, tags: PhotoTags, correction: Correction | None = None) -> Camera | None:
        camera = camera_of(tags, self.frame, self.orchard.terrain if self.orchard else LEVEL)
        return camera.corrected(correction) if camera and correction else camera


def setting_of(photo: StoredPhoto, orchard: Orchard | None) -> Setting:
    if orchard and orchard.is_near(photo.lon_lat):
        return Setting(orchard.frame, orchard)
    return Setting(LocalFrame(*photo.lon_lat[0]), None)


class Placer:
    """Places the photos of one orchard. Away from the map, or without one, they fill grid cells."""

    def __init__(self, orchard: Orchard | None, varieties: Varieties) -> None:
        self.orchard, self.varieties = orchard, varieties
        if orchard:
            names = orchard.trees.variety.fillna("")
            levels = {name: varieties.rule(name).ripe_at for name in names.unique()}
            self._ripe_at = names.map(levels).to_numpy(float)

    def place(self, photo: StoredPhoto) -> Placement:
        frame, orchard = setting = setting_of(photo, self.orchard)
        camera = setting.camera(photo.tags, photo.correction)
        placement = Placement(photo)
        _place_outline_and_labels(placement, camera, frame, orchard)
        if camera and orchard:
            self._place_on_trees(placement, camera, orchard)
        elif not orchard:
            self._place_in_cells(placement, camera, frame)
        return placement

    def _place_on_trees(self, placement: Placement, camera: Camera, orchard: Orchard) -> None:
        photo = placement.photo
        view = Viewpoint(camera, photo.correction)
        searched: list[Finding | None] = [f for f in photo.findings if f.fruit is not None]
        # Trees in view are recorded as seen even if no finding counts them.
        for finding in searched if photo.counted else [*searched, None]:
            fruit = fruit_of(finding)
            depths = depths_of(photo, finding)
            points, matches = locate_fruit(orchard, view, fruit, depths)
            if finding:
                rows = _fruit_rows(
                    finding,
                    orchard.frame.to_degrees(points),
                    camera.sigma_at(points, on_ground=False),
                )
                placement.detections.append(rows | matches.named(orchard))
            if finding is photo.counted:
                ripe = fruit[:, 4] >= self._ripe_at[matches.tree]
                seen = sight_trees(
                    orchard,
                    view,
                    finding.fruit_mm if finding else None,
                    points,
                    matches.tree,
                    ripe,
                    np.isfinite(depths),
                )
        placement.tree_views = {
            "tree_id": orchard.trees.tree_id.to_numpy()[seen.trees].tolist(),
            "view": [None if view is None else view.astype("<f4").tobytes() for view in seen.views],
            "points": [points.astype(POINT_TYPE).tobytes() for points in seen.points],
            "confidence": seen.confidence.tolist(),
            "row_confidence": seen.row_confidence.tolist(),
        }

    def _place_in_cells(
        self, placement: Placement, camera: Camera | None, frame: LocalFrame
    ) -> None:
        photo = placement.photo
        if placement.footprint is None:
            return
        if camera is None:
            cells, shares = cell_of(photo.lon_lat), np.zeros(1)
        else:
            cells, shares = cells_under(placement.footprint, photo.lon_lat[0])
        labels = [finding.labels[0].label for finding in photo.findings if finding.labels]
        placement.cell_views = {
            "cell": [f"{column}/{band}" for column, band in cells.tolist()],
            "share": shares.tolist(),
            "label": [labels[0] if labels else None] * len(cells),
        }
        for finding in photo.findings:
            if camera is None or finding.fruit is None:
                continue
            fruit = fruit_of(finding)
            points = fruit_in_the_open(photo, finding, camera)
            lon_lat = frame.to_degrees(points)
            placement.detections.append(_fruit_rows(finding, lon_lat, camera.sigma_at(points)))
            if finding is photo.counted:
                inside = (cell_of(np.nan_to_num(lon_lat))[:, None] == cells).all(axis=2)
                ripe = fruit[:, 4] >= (self.varieties.rule(None).ripe_at or np.inf)
                placement.cell_views |= {
                    "fruit": inside.sum(axis=0).tolist(),
                    "ripe": inside[ripe].sum(axis=0).tolist(),
                }


def _place_outline_and_labels(
    placement: Placement, camera: Camera | None, frame: LocalFrame, orchard: Orchard | None
) -> None:
    """A label is about the whole picture, so it lies where the picture's middle does."""
    photo = placement.photo
    sigma_m = unaimed_sigma_m(photo.tags.pose)
    if camera is None:
        middle = frame.to_metres(photo.lon_lat)
        outline = shapely.get_coordinates(shapely.Point(middle[0]).buffer(sigma_m, 4))
    else:
        middle, outline = camera.on_ground(np.divide([camera.size], 2)), camera.footprint()
        sigma_m = float(np.nan_to_num(camera.sigma_at(middle)[0], nan=sigma_m))
    placement.footprint, placement.sigma_m = _polygon(frame.to_outline(outline)), round(sigma_m, 2)
    labels = [(finding, label) for finding in photo.findings for label in finding.labels]
    points = np.repeat(middle[:, :2], len(labels), axis=0)
    rows: Columns = {
        "model": [finding.model for finding, _ in labels],
        "model_version": [finding.version for finding, _ in labels],
        "label": [label.label for _, label in labels],
        "score": [round(label.score, 5) for _, label in labels],
        "lon_lat": frame.to_degrees(points).tolist(),
        "sigma_m": [placement.sigma_m] * len(labels),
    }
    placement.detections.append(
        rows | (match_points(orchard, points, sigma_m).named(orchard) if orchard else {})
    )


def _polygon(outline: Floats) -> shapely.Polygon | None:
    if len(outline) < 3:
        return None
    polygon = shapely.Polygon(outline)
    polygon = polygon if polygon.is_valid else polygon.convex_hull
    return polygon if polygon.area else None


def _fruit_rows(finding: Finding, lon_lat: Floats, sigma_m: Floats) -> Columns:
    return {
        "model": [finding.model] * len(lon_lat),
        "model_version": [finding.version] * len(lon_lat),
        "label": [finding.counts or FRUIT] * len(lon_lat),
        "lon_lat": lon_lat.tolist(),
        "sigma_m": sigma_m.round(2).tolist(),
        **dict(zip(FRUIT_KEYS, fruit_of(finding).round(3).T.tolist(), strict=True)),
    }
