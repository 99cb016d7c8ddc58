"""Score alignment and map matching on real photos and real detections."""

from functools import cache
from itertools import starmap
from pathlib import Path

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner, FlownPhoto
from ripemap_atlas.alignment.fruit_rays import Detections
from ripemap_atlas.alignment.point_sets import match_shifted
from ripemap_atlas.alignment.tie_points import PhotoFeatures, tie_points
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.maps.features import read_points
from ripemap_atlas.orchard.maps.reading import read_orchard_map
from ripemap_atlas.orchard.trees import Orchard
from ripemap_common.files import find_pictures
from ripemap_schemas.tags.reading import read_file_tags
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.features import find_features

NO_FRUIT = Detections(np.empty((0, 5)), 0)


def held_out_gaps_m(folder: Path) -> tuple[list[str], float, float, float]:
    """Align a flight on half of its tie points, and score it on the other half.

    Returns the names of the photos that were found turned, and the median distance on the ground
    between a held-out tie's two ends, before and after alignment. The ground's relief adds to that,
    so the last figure is the median distance by which the two rays miss each other once aligned.
    """
    paths = find_pictures([folder])
    photos = [
        PhotoFeatures(read_file_tags(path), find_features(DecodedImage(path.read_bytes())))
        for path in paths
    ]
    frame = LocalFrame(photos[0].tags.pose.lon, photos[0].tags.pose.lat)
    tagged = [camera_of(photo.tags, frame) for photo in photos]
    held_out = {}

    @cache
    def every_other_tie(a: int, b: int) -> np.ndarray:
        ties = tie_points(photos[a], photos[b])
        held_out[a, b] = ties[1::2]
        return ties[::2]

    flown = [
        FlownPhoto(path.name, photo.tags, camera, NO_FRUIT, None)
        for path, photo, camera in zip(paths, photos, tagged, strict=True)
    ]
    aligned = FlightAligner(flown, lambda pairs: starmap(every_other_tie, pairs), None).align()
    corrected = [
        camera.corrected(each.correction) for camera, each in zip(tagged, aligned, strict=True)
    ]

    def median_gap(cameras: list) -> float:
        gaps = [
            cameras[a].on_ground(t[:, :2]) - cameras[b].on_ground(t[:, 2:])
            for (a, b), t in held_out.items()
        ]
        return float(np.median(np.linalg.norm(np.concatenate(gaps), axis=1)))

    misses = []
    for (a, b), ties in held_out.items():
        normals = np.cross(corrected[a].rays(ties[:, :2]), corrected[b].rays(ties[:, 2:]))
        baseline = corrected[b].position - corrected[a].position
        misses.extend(np.abs(normals @ baseline) / np.linalg.norm(normals, axis=1))

    turned = [
        p.name
        for p, each in zip(paths, aligned, strict=True)
        if abs(each.correction.moved()[1]) > 90
    ]
    return turned, median_gap(tagged), median_gap(corrected), float(np.median(misses))


def shifted_poles(folder: Path, shifts: np.ndarray) -> np.ndarray:
    """Match real detections of poles to their map, after moving them all by each shift in metres.

    Each line of the result has three shares: right, confident but wrong, and right by the nearest
    pole alone.
    """
    poles = Orchard(read_orchard_map(folder / "poles.geojson"))
    points = poles.frame.to_metres(read_points(folder / "detected_pole_coordinates.geojson"))
    true = poles.index.query(points)[1]
    shares = []
    for shift in shifts:
        found = match_shifted(poles, points + shift)[0]
        right = np.array(found.named(poles)["tree_id"]) == poles.trees.tree_id.to_numpy()[true]
        plain = poles.index.query(points + shift)[1] == true
        shares.append((right.mean(), (~right & (found.confidence > 0.9)).mean(), plain.mean()))
    return np.array(shares)
