"""Find the tie points between pairs of stored photos, once for each pair."""

from collections import ChainMap
from collections.abc import Iterator, Sequence

import numpy as np

from ripemap_atlas.alignment.tie_points import PhotoFeatures, tie_points
from ripemap_atlas.geometry.arrays import Floats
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
        fids = {photo.fid for pair in pairs for photo in pair}
        features = {fid: alignments.features_of(self._atlas, fid) for fid in fids}
        found = in_parallel(
            lambda pair: tie_points(*(PhotoFeatures(p.tags, features[p.fid]) for p in pair)), pairs
        )
        for (a, b), ties in zip(pairs, found, strict=True):
            self._new[a.fid, b.fid] = ties.astype("<f4").tobytes()

    def save(self) -> None:
        """Store the tie points that were newly found."""
        alignments.save_ties(self._atlas, self._new)
