"""Score alignment and map matching on real photos and real detections."""

from functools import cache
from itertools import starmap
from pathlib import Path

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner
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


def held_out_gaps_m(folder: Path) -> tuple[list[str], float, float]:
    """Align a flight on half of its tie points, and score it on the other half.

    Returns the names of the photos that were found turned, and the median distance on the ground
    between a held-out tie's two ends, before and after alignment.
    """
    paths = find_pictures([folder])
    photos = [
        PhotoFeatures(read_file_tags(path), find_features(DecodedImage(path.read_bytes())))
        for path in paths
    ]
    frame = LocalFrame(photos[0].tags.pose.lon, photos[0].tags.pose.lat)
    tagged = [camera_of(tags, frame) for tags, _ in photos]
    held_out = {}

    @cache
    def every_other_tie(a: int, b: int) -> np.ndarray:
        ties = tie_points(photos[a], photos[b])
        held_out[a, b] = ties[1::2]
        return ties[::2]

    aligned = FlightAligner(
        tagged, lambda pairs: starmap(every_other_tie, pairs), lambda _: np.empty((0, 5)), None
    ).align()
    corrected = [
        camera.corrected(each.correction) for camera, each in zip(tagged, aligned, strict=True)
    ]

    def median_gap(cameras: list) -> float:
        gaps = [
            cameras[a].on_ground(t[:, :2]) - cameras[b].on_ground(t[:, 2:])
            for (a, b), t in held_out.items()
        ]
        return float(np.median(np.linalg.norm(np.concatenate(gaps), axis=1)))

    turned = [
        p.name
        for p, each in zip(paths, aligned, strict=True)
        if abs(each.correction.moved()[1]) > 90
    ]
    return turned, median_gap(tagged), median_gap(corrected)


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
