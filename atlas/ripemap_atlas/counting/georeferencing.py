"""Georeference one photo: put its footprint and its detections on the ground.

On a map, the photo then gives an observation of each tree in view (see `observations`). Elsewhere
it gives a view of each grid cell under it.
"""

import numpy as np
import shapely

from ripemap_atlas.counting.observations import Viewpoint, match_fruit, observe_trees
from ripemap_atlas.counting.tracks import POINT_TYPE
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.camera import Camera, unaimed_sigma_m
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.geometry.grid import cell_of, cells_under
from ripemap_atlas.orchard.map_matching import match_points
from ripemap_atlas.orchard.site import site_of
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import DetectionColumns, GeoreferencedPhoto, StoredPhoto
from ripemap_schemas.examined import FRUIT, FRUIT_MODEL_NAME, Prediction, unpack_fruit


def counted_prediction(photo: StoredPhoto) -> Prediction | None:
    """Choose the prediction by which a photo's trees are counted.

    A grower's own detector of fruit comes first, then the built-in one, and last a detector that
    does not say what it counts. One that counts anything else is never used.
    """
    of_fruit = [p for p in photo.predictions if p.fruit is not None and p.counts in (FRUIT, None)]
    return min(of_fruit, key=lambda each: (_rank_as_counter(each), each.model), default=None)


def _rank_as_counter(prediction: Prediction) -> int:
    if prediction.model == FRUIT_MODEL_NAME:
        return 1
    return 0 if prediction.counts == FRUIT else 2


def fruit_of(prediction: Prediction | None) -> Floats:
    """Unpack a prediction's fruit as (N, 5): x, y and radius in pixels, score and ripeness."""
    return unpack_fruit(prediction.fruit if prediction else None)


def depths_of(photo: StoredPhoto, prediction: Prediction | None) -> Floats:
    """Give the (N,) triangulated depths of a prediction's fruit in metres; NaN where unknown."""
    depths = np.frombuffer(photo.tracks or b"", "<f4").astype(float)
    count = len(fruit_of(prediction))
    if prediction is counted_prediction(photo) and len(depths) == count:
        return depths
    return np.full(count, np.nan)


def fruit_points_without_map(
    photo: StoredPhoto, prediction: Prediction | None, camera: Camera
) -> Floats:
    """Give the (N, 3) world points of a photo's fruit, where there are no canopies to meet.

    A fruit lies at its triangulated depth, or else at the height where fruit usually hangs.
    """
    pixels = fruit_of(prediction)[:, :2]
    measured = camera.position + depths_of(photo, prediction)[:, None] * camera.rays(pixels)
    usual = camera.at_fruit_level(pixels)
    return np.where(np.isnan(measured), usual, measured)


class Georeferencer:
    """Georeferences the photos of one orchard: on its trees, or away from a map in grid cells."""

    def __init__(self, orchard: Orchard | None, varieties: Varieties) -> None:
        self.orchard, self.varieties = orchard, varieties
        if orchard:
            names = orchard.trees.variety.fillna("")
            levels = {name: varieties.rule(name).ripe_at for name in names.unique()}
            self._ripe_at = names.map(levels).to_numpy(float)

    def georeference(self, photo: StoredPhoto) -> GeoreferencedPhoto:
        """Work out a photo's footprint, its detections' positions, and its trees or cells."""
        frame, orchard = site = site_of(photo, self.orchard)
        camera = site.camera(photo.tags, photo.correction)
        georeferenced = GeoreferencedPhoto(photo)
        _georeference_footprint_and_labels(georeferenced, camera, frame, orchard)
        if camera and orchard:
            self._georeference_on_trees(georeferenced, camera, orchard)
        elif not orchard:
            self._georeference_in_cells(georeferenced, camera, frame)
        return georeferenced

    def _georeference_on_trees(
        self, georeferenced: GeoreferencedPhoto, camera: Camera, orchard: Orchard
    ) -> None:
        """Add the photo's fruit, matched to trees, and its observation of each tree in view."""
        photo = georeferenced.photo
        viewpoint = Viewpoint(camera, photo.correction)
        searched: list[Prediction | None] = [p for p in photo.predictions if p.fruit is not None]
        # Trees in view are recorded as seen even if no prediction counts them.
        for prediction in searched if counted_prediction(photo) else [*searched, None]:
            fruit = fruit_of(prediction)
            depths = depths_of(photo, prediction)
            points, matches = match_fruit(orchard, viewpoint, fruit, depths)
            if prediction:
                columns = _detection_columns(
                    prediction,
                    orchard.frame.to_degrees(points),
                    camera.sigma_at(points, on_ground=False),
                )
                georeferenced.detections.append({**columns, **matches.named(orchard)})
            if prediction is counted_prediction(photo):
                ripe = fruit[:, 4] >= self._ripe_at[matches.tree]
                observed = observe_trees(
                    orchard,
                    viewpoint,
                    prediction.fruit_mm if prediction else None,
                    points,
                    matches.tree,
                    ripe,
                    np.isfinite(depths),
                )
        georeferenced.tree_views = {
            "tree_id": orchard.trees.tree_id.to_numpy()[observed.trees].tolist(),
            "view": [None if v is None else v.astype("<f4").tobytes() for v in observed.views],
            "points": [points.astype(POINT_TYPE).tobytes() for points in observed.points],
            "confidence": observed.confidence.tolist(),
            "row_confidence": observed.row_confidence.tolist(),
        }

    def _georeference_in_cells(
        self, georeferenced: GeoreferencedPhoto, camera: Camera | None, frame: LocalFrame
    ) -> None:
        """Add the photo's fruit, and its view of each grid cell under its footprint."""
        photo = georeferenced.photo
        if georeferenced.footprint is None:
            return
        if camera is None:
            cells, shares = cell_of(photo.lon_lat), np.zeros(1)
        else:
            cells, shares = cells_under(georeferenced.footprint, photo.lon_lat[0])
        labels = [
            prediction.labels[0].label for prediction in photo.predictions if prediction.labels
        ]
        georeferenced.cell_views = {
            "cell": [f"{column}/{band}" for column, band in cells.tolist()],
            "share": shares.tolist(),
            "label": [labels[0] if labels else None] * len(cells),
        }
        for prediction in photo.predictions:
            if camera is None or prediction.fruit is None:
                continue
            fruit = fruit_of(prediction)
            points = fruit_points_without_map(photo, prediction, camera)
            lon_lat = frame.to_degrees(points)
            georeferenced.detections.append(
                _detection_columns(prediction, lon_lat, camera.sigma_at(points))
            )
            if prediction is counted_prediction(photo):
                inside = (cell_of(np.nan_to_num(lon_lat))[:, None] == cells).all(axis=2)
                ripe = fruit[:, 4] >= (self.varieties.rule(None).ripe_at or np.inf)
                georeferenced.cell_views |= {
                    "fruit": inside.sum(axis=0).tolist(),
                    "ripe": inside[ripe].sum(axis=0).tolist(),
                }


def _georeference_footprint_and_labels(
    georeferenced: GeoreferencedPhoto,
    camera: Camera | None,
    frame: LocalFrame,
    orchard: Orchard | None,
) -> None:
    """Add the photo's footprint, and its labels, which lie where the picture's middle does."""
    photo = georeferenced.photo
    sigma_m = unaimed_sigma_m(photo.tags.pose)
    if camera is None:
        middle = frame.to_metres(photo.lon_lat)
        outline = shapely.get_coordinates(shapely.Point(middle[0]).buffer(sigma_m, 4))
    else:
        middle, outline = camera.on_ground(np.divide([camera.size], 2)), camera.footprint()
        sigma_m = float(np.nan_to_num(camera.sigma_at(middle)[0], nan=sigma_m))
    georeferenced.footprint = _polygon(frame.to_outline(outline))
    georeferenced.sigma_m = round(sigma_m, 2)
    labels = [
        (prediction, label) for prediction in photo.predictions for label in prediction.labels
    ]
    points = np.repeat(middle[:, :2], len(labels), axis=0)
    columns: DetectionColumns = {
        "model": [prediction.model for prediction, _ in labels],
        "model_version": [prediction.version for prediction, _ in labels],
        "label": [label.label for _, label in labels],
        "score": [round(label.score, 5) for _, label in labels],
        "lon_lat": frame.to_degrees(points),
        "sigma_m": [georeferenced.sigma_m] * len(labels),
    }
    if orchard:
        columns = {**columns, **match_points(orchard, points, sigma_m).named(orchard)}
    georeferenced.detections.append(columns)


def _polygon(outline: Floats) -> shapely.Polygon | None:
    if len(outline) < 3:
        return None
    polygon = shapely.Polygon(outline)
    polygon = polygon if polygon.is_valid else polygon.convex_hull
    return polygon if polygon.area else None


def _detection_columns(
    prediction: Prediction, lon_lat: Floats, sigma_m: Floats
) -> DetectionColumns:
    x, y, r, score, ripeness = fruit_of(prediction).round(3).T.tolist()
    return {
        "model": [prediction.model] * len(lon_lat),
        "model_version": [prediction.version] * len(lon_lat),
        "label": [prediction.counts or FRUIT] * len(lon_lat),
        "lon_lat": lon_lat,
        "sigma_m": sigma_m.round(2).tolist(),
        "x": x,
        "y": y,
        "r": r,
        "score": score,
        "ripeness": ripeness,
    }
