"""Georeference one photo: put its footprint and its detections on the ground.

On a map, the photo then gives an observation of each tree in view (see `observations`). Elsewhere
it gives a view of each grid cell under it.
"""

import numpy as np
import shapely

from ripemap_atlas.alignment.landmarks import LANDMARK, no_landmarks
from ripemap_atlas.counting.fruit_matching import is_fallen, match_fruit
from ripemap_atlas.counting.observations import observe_trees
from ripemap_atlas.counting.viewpoint import Viewpoint, viewpoint_of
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


def landmarks_of(photo: StoredPhoto, prediction: Prediction | None) -> np.ndarray:
    """Give the `LANDMARK` of each of a prediction's fruit. Only the counted one's are measured."""
    landmarks, count = np.frombuffer(photo.tracks or b"", LANDMARK), len(fruit_of(prediction))
    if prediction is counted_prediction(photo) and len(landmarks) == count:
        return landmarks
    return no_landmarks(count)


def fruit_points_without_map(
    photo: StoredPhoto, prediction: Prediction | None, camera: Camera
) -> Floats:
    """Give the (N, 3) world points of a photo's fruit, where there are no canopies to meet.

    A fruit lies where it was measured, or else at the height where fruit usually hangs.
    """
    measured = camera.position + landmarks_of(photo, prediction)["offset"]
    usual = camera.at_fruit_level(fruit_of(prediction)[:, :2])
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
        counted = counted_prediction(photo)
        viewpoint = viewpoint_of(camera, photo.correction, counted) if camera else None
        camera = viewpoint.camera if viewpoint else None
        georeferenced = GeoreferencedPhoto(photo)
        _georeference_footprint_and_labels(georeferenced, camera, frame, orchard)
        if viewpoint and orchard:
            self._georeference_on_trees(georeferenced, viewpoint, orchard)
        elif not orchard:
            self._georeference_in_cells(georeferenced, camera, frame)
        return georeferenced

    def _georeference_on_trees(
        self, georeferenced: GeoreferencedPhoto, viewpoint: Viewpoint, orchard: Orchard
    ) -> None:
        """Add the photo's fruit, matched to trees, and its view of each tree."""
        photo = georeferenced.photo
        searched: list[Prediction | None] = [p for p in photo.predictions if p.fruit is not None]
        # Trees in view are recorded as seen even if no prediction counts them.
        for prediction in searched if counted_prediction(photo) else [*searched, None]:
            fruit, landmarks = fruit_of(prediction), landmarks_of(photo, prediction)
            matched = match_fruit(orchard, viewpoint, fruit, landmarks)
            if prediction:
                sigma_m = viewpoint.camera.sigma_at(matched.points, on_ground=False)
                lon_lat = orchard.frame.to_degrees(matched.points)
                columns = _detection_columns(prediction, lon_lat, sigma_m, landmarks)
                georeferenced.detections.append({**columns, **matched.named(orchard)})
            if prediction is counted_prediction(photo):
                ripeness = np.where(landmarks["found"], landmarks["ripeness"], fruit[:, 4])
                georeferenced.tree_views = observe_trees(
                    orchard, viewpoint, prediction, matched, ripeness, self._ripe_at
                )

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
            landmarks = landmarks_of(photo, prediction)
            georeferenced.detections.append(
                _detection_columns(prediction, lon_lat, camera.sigma_at(points), landmarks)
            )
            if prediction is counted_prediction(photo):
                inside = (cell_of(np.nan_to_num(lon_lat))[:, None] == cells).all(axis=2)
                inside[is_fallen(landmarks)] = False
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
    prediction: Prediction, lon_lat: Floats, sigma_m: Floats, landmarks: np.ndarray
) -> DetectionColumns:
    x, y, r, score, ripeness = fruit_of(prediction).round(3).T.tolist()
    is_measured, track = np.isfinite(landmarks["offset"][:, 0]), landmarks["track"]
    unknown = np.array(None)
    return {
        "model": [prediction.model] * len(lon_lat),
        "model_version": [prediction.version] * len(lon_lat),
        "label": [prediction.counts or FRUIT] * len(lon_lat),
        "lon_lat": lon_lat,
        "sigma_m": np.hypot(sigma_m, landmarks["sigma_m"]).round(2).tolist(),
        "x": x,
        "y": y,
        "r": r,
        "score": score,
        "ripeness": ripeness,
        "fallen": np.where(is_measured, is_fallen(landmarks).astype(int), unknown).tolist(),
        "track": np.where(track >= 0, track, unknown).tolist(),
    }
