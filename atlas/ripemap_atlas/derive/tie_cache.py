"""Find the tie points between pairs of stored photos, once for each pair."""

from collections import ChainMap
from collections.abc import Iterator, Sequence

import numpy as np

from ripemap_atlas.alignment.tie_points import PhotoFeatures, tie_points
from ripemap_atlas.counting.georeferencing import counted_prediction, fruit_of
from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.geometry.fruit_height import over_ground_by_fruit_size
from ripemap_atlas.orchard.site import site_of
from ripemap_atlas.records import StoredPhoto
from ripemap_atlas.store import alignments
from ripemap_atlas.store.base import Store
from ripemap_common.cores import in_parallel

PAIRS_AT_ONCE = 256


class TieCache:
    """Finds the tie points of pairs of photos. They depend on the two alone, so they are kept."""

    def __init__(self, atlas: Store, photos: Sequence[StoredPhoto]) -> None:
        self._atlas, self._photos = atlas, photos
        self._new: dict[tuple[int, int], bytes] = {}

    def between(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Floats]:
        """Yield rows of (x, y, x, y) in pixels for each pair of indices into the photos."""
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
        photos = {photo.fid: photo for pair in pairs for photo in pair}
        features = {fid: self._features(photo) for fid, photo in photos.items()}
        found = in_parallel(lambda pair: tie_points(*(features[p.fid] for p in pair)), pairs)
        for (a, b), ties in zip(pairs, found, strict=True):
            self._new[a.fid, b.fid] = ties.astype("<f4").tobytes()

    def _features(self, photo: StoredPhoto) -> PhotoFeatures:
        camera, counted = site_of(photo, None).camera(photo.tags), counted_prediction(photo)
        by_fruit = None
        if camera and counted:
            by_fruit = over_ground_by_fruit_size(camera, fruit_of(counted), counted.fruit_mm)
        packed = alignments.features_of(self._atlas, photo.fid)
        return PhotoFeatures(photo.tags, packed, by_fruit.height_m if by_fruit else None)

    def save(self) -> None:
        """Store the tie points that were newly found."""
        alignments.save_ties(self._atlas, self._new)
