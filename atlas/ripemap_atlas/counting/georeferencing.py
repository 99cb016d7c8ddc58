"""From one photo's evidence to where it lies and what it shows there."""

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
from ripemap_atlas.records import Columns, GeoreferencedPhoto, StoredPhoto
from ripemap_schemas.examined import FRUIT_KEYS, FRUIT_MODEL_NAME, Prediction, unpack_fruit
from ripemap_schemas.fruit_scale import FRUIT_LEVEL_M

FRUIT = "fruit"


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
    """Rows of (x, y, radius, score, ripeness)."""
    return unpack_fruit(prediction.fruit if prediction else None)


def depths_of(photo: StoredPhoto, prediction: Prediction | None) -> Floats:
    """How far away alignment found each fruit to be; NaN where it did not."""
    depths, count = (
        np.frombuffer(photo.depths or b"", "<f4").astype(float),
        len(fruit_of(prediction)),
    )
    return (
        depths
        if prediction is counted_prediction(photo) and len(depths) == count
        else np.full(count, np.nan)
    )


def fruit_in_the_open(photo: StoredPhoto, prediction: Prediction | None, camera: Camera) -> Floats:
    """With no canopies to meet: at its measured depth, or else where fruit usually hangs."""
    pixels = fruit_of(prediction)[:, :2]
    measured = camera.position + depths_of(photo, prediction)[:, None] * camera.rays(pixels)
    usual = camera.on_ground(pixels, min(FRUIT_LEVEL_M, camera.height_m / 2))
    return np.where(np.isnan(measured), usual, measured)


class Georeferencer:
    """Places the photos of one orchard. Away from the map, or without one, they fill grid cells."""

    def __init__(self, orchard: Orchard | None, varieties: Varieties) -> None:
        self.orchard, self.varieties = orchard, varieties
        if orchard:
            names = orchard.trees.variety.fillna("")
            levels = {name: varieties.rule(name).ripe_at for name in names.unique()}
            self._ripe_at = names.map(levels).to_numpy(float)

    def place(self, photo: StoredPhoto) -> GeoreferencedPhoto:
        frame, orchard = site = site_of(photo, self.orchard)
        camera = site.camera(photo.tags, photo.correction)
        georeferenced = GeoreferencedPhoto(photo)
        _place_outline_and_labels(georeferenced, camera, frame, orchard)
        if camera and orchard:
            self._place_on_trees(georeferenced, camera, orchard)
        elif not orchard:
            self._place_in_cells(georeferenced, camera, frame)
        return georeferenced

    def _place_on_trees(
        self, georeferenced: GeoreferencedPhoto, camera: Camera, orchard: Orchard
    ) -> None:
        photo = georeferenced.photo
        view = Viewpoint(camera, photo.correction)
        searched: list[Prediction | None] = [f for f in photo.predictions if f.fruit is not None]
        # Trees in view are recorded as seen even if no finding counts them.
        for prediction in searched if counted_prediction(photo) else [*searched, None]:
            fruit = fruit_of(prediction)
            depths = depths_of(photo, prediction)
            points, matches = match_fruit(orchard, view, fruit, depths)
            if prediction:
                rows = _fruit_rows(
                    prediction,
                    orchard.frame.to_degrees(points),
                    camera.sigma_at(points, on_ground=False),
                )
                georeferenced.detections.append(rows | matches.named(orchard))
            if prediction is counted_prediction(photo):
                ripe = fruit[:, 4] >= self._ripe_at[matches.tree]
                seen = observe_trees(
                    orchard,
                    view,
                    prediction.fruit_mm if prediction else None,
                    points,
                    matches.tree,
                    ripe,
                    np.isfinite(depths),
                )
        georeferenced.tree_views = {
            "tree_id": orchard.trees.tree_id.to_numpy()[seen.trees].tolist(),
            "view": [None if view is None else view.astype("<f4").tobytes() for view in seen.views],
            "points": [points.astype(POINT_TYPE).tobytes() for points in seen.points],
            "confidence": seen.confidence.tolist(),
            "row_confidence": seen.row_confidence.tolist(),
        }

    def _place_in_cells(
        self, georeferenced: GeoreferencedPhoto, camera: Camera | None, frame: LocalFrame
    ) -> None:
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
            points = fruit_in_the_open(photo, prediction, camera)
            lon_lat = frame.to_degrees(points)
            georeferenced.detections.append(
                _fruit_rows(prediction, lon_lat, camera.sigma_at(points))
            )
            if prediction is counted_prediction(photo):
                inside = (cell_of(np.nan_to_num(lon_lat))[:, None] == cells).all(axis=2)
                ripe = fruit[:, 4] >= (self.varieties.rule(None).ripe_at or np.inf)
                georeferenced.cell_views |= {
                    "fruit": inside.sum(axis=0).tolist(),
                    "ripe": inside[ripe].sum(axis=0).tolist(),
                }


def _place_outline_and_labels(
    georeferenced: GeoreferencedPhoto,
    camera: Camera | None,
    frame: LocalFrame,
    orchard: Orchard | None,
) -> None:
    """A label is about the whole picture, so it lies where the picture's middle does."""
    photo = georeferenced.photo
    sigma_m = unaimed_sigma_m(photo.tags.pose)
    if camera is None:
        middle = frame.to_metres(photo.lon_lat)
        outline = shapely.get_coordinates(shapely.Point(middle[0]).buffer(sigma_m, 4))
    else:
        middle, outline = camera.on_ground(np.divide([camera.size], 2)), camera.footprint()
        sigma_m = float(np.nan_to_num(camera.sigma_at(middle)[0], nan=sigma_m))
    georeferenced.footprint, georeferenced.sigma_m = (
        _polygon(frame.to_outline(outline)),
        round(sigma_m, 2),
    )
    labels = [
        (prediction, label) for prediction in photo.predictions for label in prediction.labels
    ]
    points = np.repeat(middle[:, :2], len(labels), axis=0)
    rows: Columns = {
        "model": [prediction.model for prediction, _ in labels],
        "model_version": [prediction.version for prediction, _ in labels],
        "label": [label.label for _, label in labels],
        "score": [round(label.score, 5) for _, label in labels],
        "lon_lat": frame.to_degrees(points).tolist(),
        "sigma_m": [georeferenced.sigma_m] * len(labels),
    }
    georeferenced.detections.append(
        rows | (match_points(orchard, points, sigma_m).named(orchard) if orchard else {})
    )


def _polygon(outline: Floats) -> shapely.Polygon | None:
    if len(outline) < 3:
        return None
    polygon = shapely.Polygon(outline)
    polygon = polygon if polygon.is_valid else polygon.convex_hull
    return polygon if polygon.area else None


def _fruit_rows(prediction: Prediction, lon_lat: Floats, sigma_m: Floats) -> Columns:
    return {
        "model": [prediction.model] * len(lon_lat),
        "model_version": [prediction.version] * len(lon_lat),
        "label": [prediction.counts or FRUIT] * len(lon_lat),
        "lon_lat": lon_lat.tolist(),
        "sigma_m": sigma_m.round(2).tolist(),
        **dict(zip(FRUIT_KEYS, fruit_of(prediction).round(3).T.tolist(), strict=True)),
    }
