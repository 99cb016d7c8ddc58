"""Align stored flights, and keep the corrections."""

import json
from collections import ChainMap
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner, Pin
from ripemap_atlas.alignment.tie_points import tie_points
from ripemap_atlas.alignment.yaw_errors import FAR_OUT
from ripemap_atlas.counting.georeferencing import (
    counted_prediction,
    depths_of,
    fruit_in_the_open,
    fruit_of,
)
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.site import site_of
from ripemap_atlas.orchard.trees import NEAR_M, Orchard
from ripemap_atlas.records import FlightKey, StoredPhoto
from ripemap_atlas.store import alignments, flights
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.photos import load_photo, photos_of_flight, shrunk_count
from ripemap_atlas.store.surveys import survey_names
from ripemap_common.cores import in_parallel

PAIRS_AT_ONCE = 256


def align_flight(
    atlas: Store, key: FlightKey, orchard: Orchard | None, latest: int | None = None
) -> None:
    """Align a flight's photos, or only its `latest`, and mark them to be placed again."""
    with atlas.reading():
        shrunk, pinned = shrunk_count(atlas, key), alignments.all_pins(atlas)
        fids = photos_of_flight(atlas, key, latest)
        photos = [load_photo(atlas, fid, with_predictions=False) for fid in fids]
    if not photos:
        return
    places = np.concatenate([photo.lon_lat for photo in photos])
    around = LocalFrame.around(places)
    distances = np.linalg.norm(around.to_metres(places), axis=1)
    # A bad fix far from the rest is left out, and chooses nothing.
    reach_m = NEAR_M + 3 * np.median(distances)
    photos, distances = list(compress(photos, distances < reach_m)), distances[distances < reach_m]
    if not photos:
        return
    on_map = (p for p in photos if orchard and orchard.is_near(p.lon_lat))
    site = site_of(next(on_map, photos[distances.argmin()]), orchard)
    aimed = [(photo, camera) for photo in photos if (camera := site.camera(photo.tags))]
    if not aimed:
        return
    photos, cameras = [photo for photo, _ in aimed], [camera for _, camera in aimed]
    ties = _TieCache(atlas, photos)
    pins = [
        Pin(n, (pin.x, pin.y), site.frame.to_metres(np.array([[pin.lon, pin.lat]]))[0])
        for n, photo in enumerate(photos)
        if (pin := pinned.get(photo.fid))
    ]

    def fruit(n: int) -> Floats:
        return fruit_of(counted_prediction(load_photo(atlas, photos[n].fid)))

    aligned = FlightAligner(cameras, ties.between, fruit, site.orchard, pins).align()
    with atlas.writing():
        atlas.lock(f"orchard {key.orchard}")
        # Ties of features that were replaced meanwhile must not be kept.
        if shrunk_count(atlas, key) == shrunk:
            ties.save()
        for photo, (correction, depths) in zip(photos, aligned, strict=True):
            alignments.save_alignment(atlas, photo.fid, correction, depths.astype("<f4").tobytes())


class _TieCache:
    """Finds the tie points of pairs of photos. They depend on the two alone, so they are kept."""

    def __init__(self, atlas: Store, photos: Sequence[StoredPhoto]) -> None:
        self._atlas, self._photos = atlas, photos
        self._new: dict[tuple[int, int], bytes] = {}

    def between(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Floats]:
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            chunk = [
                (self._photos[a], self._photos[b]) for a, b in pairs[start : start + PAIRS_AT_ONCE]
            ]
            stored = {
                (a, b): pixels
                for a in {first.fid for first, _ in chunk}
                for b, pixels in alignments.ties_from(self._atlas, a).items()
            }
            known = ChainMap(self._new, stored)
            self._find([(a, b) for a, b in chunk if (a.fid, b.fid) not in known])
            for a, b in chunk:
                yield np.frombuffer(known[a.fid, b.fid], "<f4").reshape(-1, 4).astype(float)

    def _find(self, pairs: Sequence[tuple[StoredPhoto, StoredPhoto]]) -> None:
        fids = {photo.fid for pair in pairs for photo in pair}
        features = {fid: alignments.features_of(self._atlas, fid) for fid in fids}
        found = in_parallel(
            lambda pair: tie_points(*((p.tags, features[p.fid]) for p in pair)), pairs
        )
        for (a, b), ties in zip(pairs, found, strict=True):
            self._new[a.fid, b.fid] = ties.astype("<f4").tobytes()

    def save(self) -> None:
        alignments.save_ties(self._atlas, self._new)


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
                    points = fruit_in_the_open(photo, counted_prediction(photo), camera)
                    lon_lat = site.frame.to_degrees(points)
                    measured.append(
                        lon_lat[np.isfinite(depths_of(photo, counted_prediction(photo)))]
                    )
                    guessed.append(lon_lat[np.isfinite(lon_lat[:, 0])])
            sure, every = np.concatenate(measured), np.concatenate(guessed)
            found.append(sure if len(sure) > 0.1 * len(every) else every)
    return [points for points in found if len(points)]


def flight_reports(atlas: Store, orchard: str) -> list[dict]:
    """Say for each flight what alignment did to it."""
    reports = []
    for flight in flights.flights_where(atlas, orchard=orchard):
        rows = alignments.corrections_of(atlas, key := flight.key)
        corrections = [json.loads(row.correction) for row in rows]
        sure = [c["tree_confidence"] for c in corrections if c["tree_confidence"] is not None]
        reports.append(
            {
                **key._asdict(),
                "photos": len(rows),
                "tied": sum(c["tied_to"] > 0 for c in corrections),
                "shifted_m": round(
                    float(np.median([row.shifted_m or 0 for row in rows] or [0])), 2
                ),
                "tree_confidence": round(float(np.median(sure)), 3) if sure else None,
                "turned": [
                    row.name for row in rows if abs(row.turned_deg or 0) > np.degrees(FAR_OUT)
                ],
                "failure": flight.alignment_failure,
            }
        )
    return reports
