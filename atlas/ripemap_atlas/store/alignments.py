"""Align stored flights, and keep the corrections."""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ripemap_atlas.alignment.flight import FlightAligner, Pin
from ripemap_atlas.alignment.headings import FAR_OUT
from ripemap_atlas.alignment.ties import tie_points
from ripemap_atlas.arrays import Floats
from ripemap_atlas.frame import LocalFrame
from ripemap_atlas.orchard import NEAR_M, Orchard
from ripemap_atlas.placing import StoredPhoto, depths_of, fruit_in_the_open, fruit_of, setting_of
from ripemap_atlas.store import pending
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.flights import IS_FLIGHT, FlightKey
from ripemap_atlas.store.surveys import survey_names
from ripemap_schemas.cores import in_parallel

PAIRS_AT_ONCE = 256
SHRUNK_COUNT = f"SELECT count(*) FROM photos WHERE {IS_FLIGHT} AND shrunk = 1"


def align_flight(
    atlas: Store, key: FlightKey, orchard: Orchard | None, latest: int | None = None
) -> None:
    """Align a flight's photos, or only its `latest`, and mark them to be placed again."""
    sql = f"""SELECT fid FROM photos WHERE {IS_FLIGHT}
        ORDER BY clock_s DESC NULLS LAST, photo_id DESC LIMIT ?4"""
    with atlas.reading():
        shrunk = atlas.value(SHRUNK_COUNT, *key)
        photos = [
            pending.load_photo(atlas, row[0], with_findings=False)
            for row in atlas.rows(sql, *key, latest or sys.maxsize)
        ][::-1]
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
    setting = setting_of(next(on_map, photos[distances.argmin()]), orchard)
    aimed = [(photo, camera) for photo in photos if (camera := setting.camera(photo.tags))]
    if not aimed:
        return
    photos, cameras = [photo for photo, _ in aimed], [camera for _, camera in aimed]
    ties = _TieCache(atlas, photos)
    pins = [
        Pin(
            n,
            (pin["x"], pin["y"]),
            setting.frame.to_metres(np.array([[pin["lon"], pin["lat"]]]))[0],
        )
        for n, photo in enumerate(photos)
        for pin in atlas.rows("SELECT * FROM pins WHERE photo = ? ORDER BY x, y", photo.fid)
    ]

    def fruit(n: int) -> Floats:
        return fruit_of(pending.load_photo(atlas, photos[n].fid).counted)

    aligned = FlightAligner(cameras, ties.between, fruit, setting.orchard, pins).align()
    with atlas.writing():
        atlas.lock(f"orchard {key[0]}")
        # Ties of features that were replaced meanwhile must not be kept.
        if atlas.value(SHRUNK_COUNT, *key) == shrunk:
            ties.save()
        for photo, (correction, depths) in zip(photos, aligned, strict=True):
            stored = {
                "correction": correction.model_dump_json(),
                "depths": depths.astype("<f4").tobytes(),
            }
            atlas.upsert("alignments", ("photo",), photo=photo.fid, **stored)
            pending.mark(atlas, "fid = ?", photo.fid)


class _TieCache:
    """Two photos' ties depend on those two alone, so they are found once."""

    def __init__(self, atlas: Store, photos: Sequence[StoredPhoto]) -> None:
        self._atlas, self._photos = atlas, photos
        self._new: dict[tuple[int, int], bytes] = {}

    def between(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Floats]:
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            chunk = [
                (self._photos[a], self._photos[b]) for a, b in pairs[start : start + PAIRS_AT_ONCE]
            ]
            known = {(a.fid, b.fid): self._known(a.fid, b.fid) for a, b in chunk}
            wanted = [(a, b) for a, b in chunk if known[a.fid, b.fid] is None]
            sql = "SELECT features FROM features WHERE photo = ?"
            photos = [
                [(p.tags, self._atlas.value(sql, p.fid) or b"") for p in pair] for pair in wanted
            ]
            for (a, b), ties in zip(
                wanted, in_parallel(lambda pair: tie_points(*pair), photos), strict=True
            ):
                known[a.fid, b.fid] = self._new[a.fid, b.fid] = ties.astype("<f4").tobytes()
            yield from (
                np.frombuffer(ties or b"", "<f4").reshape(-1, 4).astype(float)
                for ties in known.values()
            )

    def _known(self, a: int, b: int) -> bytes | None:
        return self._new.get(
            (a, b), self._atlas.value("SELECT pixels FROM ties WHERE a = ? AND b = ?", a, b)
        )

    def save(self) -> None:
        self._atlas.execute_many(
            "INSERT INTO ties VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            ((*k, v) for k, v in self._new.items()),
        )


def fruit_by_flight(atlas: Store, orchard: str) -> list[Floats]:
    """(lon, lat) rows for each flight of the latest survey, with measured depths if it can."""
    found = []
    for key in atlas.rows(
        "SELECT orchard, survey, flight FROM flights WHERE orchard = ? AND survey = ? ORDER BY 3",
        orchard,
        survey_names(atlas, orchard)[-1],
    ):
        measured, guessed = [np.empty((0, 2))], [np.empty((0, 2))]
        for (fid,) in atlas.rows(
            f"SELECT fid FROM photos WHERE {IS_FLIGHT} ORDER BY photo_id", *key
        ):
            photo = pending.load_photo(atlas, fid)
            setting = setting_of(photo, None)
            if camera := setting.camera(photo.tags, photo.correction):
                lon_lat = setting.frame.to_degrees(fruit_in_the_open(photo, photo.counted, camera))
                measured.append(lon_lat[np.isfinite(depths_of(photo, photo.counted))])
                guessed.append(lon_lat[np.isfinite(lon_lat[:, 0])])
        sure, every = np.concatenate(measured), np.concatenate(guessed)
        found.append(sure if len(sure) > 0.1 * len(every) else every)
    return [points for points in found if len(points)]


def flight_reports(atlas: Store, orchard: str) -> list[dict]:
    """For each flight, what alignment did to it."""
    reports = []
    for flight in atlas.rows(
        "SELECT orchard, survey, flight FROM flights WHERE orchard = ? ORDER BY 2, 3", orchard
    ):
        rows = atlas.rows(
            f"""SELECT name, shifted_m, turned_deg, correction FROM photos
            JOIN alignments ON photo = fid WHERE {IS_FLIGHT} ORDER BY clock_s NULLS FIRST, name""",
            *flight,
        )
        corrections = [json.loads(row["correction"]) for row in rows]
        sure = [c["tree_sure"] for c in corrections if c["tree_sure"] is not None]
        reports.append(
            {
                **flight,
                "photos": len(rows),
                "tied": sum(c["tied_to"] > 0 for c in corrections),
                "shifted_m": round(
                    float(np.median([row["shifted_m"] or 0 for row in rows] or [0])), 2
                ),
                "tree_confidence": round(float(np.median(sure)), 3) if sure else None,
                "turned": [
                    row["name"] for row in rows if abs(row["turned_deg"] or 0) > np.degrees(FAR_OUT)
                ],
            }
        )
    return reports
