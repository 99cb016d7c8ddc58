"""Read back what alignment found: where the fruit hangs, and how each flight was moved."""

import numpy as np

from ripemap_atlas.alignment.yaw_errors import LEAST_YAW_ERROR
from ripemap_atlas.counting.fruit_matching import is_fallen
from ripemap_atlas.counting.georeferencing import (
    counted_prediction,
    fruit_points_without_map,
    landmarks_of,
)
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.site import site_of
from ripemap_atlas.store import alignments, flights
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.photos import load_photo, photos_of_flight
from ripemap_atlas.store.surveys import survey_names


def fruit_by_flight(atlas: Store, orchard: str) -> list[Floats]:
    """Give (lon, lat) rows for each flight of the latest survey, at measured depths if it can."""
    found = []
    for survey in survey_names(atlas, orchard)[-1:]:
        for flight in flights.flights_where(atlas, orchard=orchard, survey=survey):
            measured, guessed = [np.empty((0, 2))], [np.empty((0, 2))]
            for fid in photos_of_flight(atlas, flight.key):
                photo = load_photo(atlas, fid)
                site = site_of(photo, None)
                if camera := site.camera(photo.tags, photo.correction):
                    points = fruit_points_without_map(photo, counted_prediction(photo), camera)
                    lon_lat = site.frame.to_degrees(points)
                    landmarks = landmarks_of(photo, counted_prediction(photo))
                    measured.append(lon_lat[(landmarks["track"] >= 0) & ~is_fallen(landmarks)])
                    guessed.append(lon_lat[np.isfinite(lon_lat[:, 0])])
            triangulated, every = np.concatenate(measured), np.concatenate(guessed)
            found.append(triangulated if len(triangulated) > 0.1 * len(every) else every)
    return [points for points in found if len(points)]


def flight_reports(atlas: Store, orchard: str) -> list[dict]:
    """Say for each flight what alignment did to it."""
    reports = []
    for flight in flights.flights_where(atlas, orchard=orchard):
        rows = alignments.corrections_of(atlas, key := flight.key)
        corrections = [row.correction for row in rows]
        confidences = [c.tree_confidence for c in corrections if c.tree_confidence is not None]
        reports.append(
            {
                **key._asdict(),
                "photos": len(rows),
                "tied": sum(c.tied_to > 0 for c in corrections),
                "shifted_m": round(float(np.median([row.shifted_m for row in rows] or [0])), 2),
                "tree_confidence": round(float(np.median(confidences)), 3) if confidences else None,
                "turned": [
                    row.name for row in rows if abs(row.turned_deg) > np.degrees(LEAST_YAW_ERROR)
                ],
                "failure": flight.alignment_failure,
            }
        )
    return reports
