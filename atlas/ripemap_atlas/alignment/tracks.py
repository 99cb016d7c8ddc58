"""Hold tracks, each of which is one thing observed in several photos, and triangulate them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ripemap_atlas.alignment.tie_points import Ties
from ripemap_atlas.geometry.arrays import Flags, Floats, Indices


@dataclass(frozen=True)
class Tracks:
    """M observations of some tracks, sorted by track and then by camera.

    Tracks are numbered from 0 with no gaps.
    """

    track: Indices
    camera: Indices
    pixels: Floats
    """(M, 2)."""
    source: Indices
    """The index of each observation among its photo's detections; -1 for a tie point."""

    @classmethod
    def of(cls, label: Indices, camera: Indices, pixels: Floats, source: Indices) -> "Tracks":
        """Make tracks of the observations that share a label, leaving out those that are alone."""
        order = np.lexsort((camera, label))
        _, track, counts = np.unique(label[order], return_inverse=True, return_counts=True)
        order, track = order[counts[track] > 1], track[counts[track] > 1]
        renumbered = np.cumsum(counts > 1) - 1
        return cls(renumbered[track], camera[order], pixels[order], source[order])

    @classmethod
    def joined(cls, parts: Sequence["Tracks"]) -> "Tracks":
        """Put several sets of tracks together, numbering them in that order."""
        firsts = np.cumsum([0, *(len(part) for part in parts)])
        return cls(
            np.concatenate([part.track + n for part, n in zip(parts, firsts, strict=False)]),
            np.concatenate([part.camera for part in parts]),
            np.concatenate([part.pixels for part in parts]),
            np.concatenate([part.source for part in parts]),
        )

    def __len__(self) -> int:
        return int(self.track[-1]) + 1 if len(self.track) else 0

    @cached_property
    def lengths(self) -> Indices:
        return np.bincount(self.track, minlength=len(self))

    @cached_property
    def starts(self) -> Indices:
        """The index of each track's first observation."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def _summing(self) -> csr_array:
        count = len(self.track)
        ends = np.append(self.starts, count)
        return csr_array((np.ones(count), np.arange(count), ends), (len(self), count))

    def sums(self, values: np.ndarray) -> Floats:
        """Sum (M, ...) values of the observations for each track."""
        flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
        return (self._summing @ flat).reshape(len(self), *values.shape[1:])

    def means(self, values: Floats, weights: Floats) -> Floats:
        """Give each track's weighted mean of (M,) values."""
        return self.sums(values * weights) / np.maximum(self.sums(weights), 1e-12)

    def where(self, observed: Flags) -> "Tracks":
        """Keep only some observations, and the tracks that still have two."""
        return Tracks.of(
            self.track[observed],
            self.camera[observed],
            self.pixels[observed],
            self.source[observed],
        )

    def parts(self, most: int) -> Iterator["Tracks"]:
        """Yield the tracks in order, `most` at a time. There is always one part."""
        for first in range(0, max(len(self), 1), most):
            own = slice(*np.searchsorted(self.track, (first, first + most)))
            yield Tracks(
                self.track[own] - first, self.camera[own], self.pixels[own], self.source[own]
            )

    def merged(self, pairs: Indices, only: bool = False) -> "Tracks":
        """Make one track of each of (K, 2) pairs of tracks. With `only`, leave out the others."""
        links = coo_array((np.ones(len(pairs)), pairs.T), (len(self),) * 2)
        label = connected_components(links, directed=False)[1]
        merged = Tracks(label[self.track], self.camera, self.pixels, self.source)
        return merged.where(np.isin(self.track, pairs) | (not only))

    def incidence(self, cameras: int) -> csr_array:
        """Give the sparse (tracks, cameras) matrix that says which camera observes which track."""
        return csr_array(
            (np.ones(len(self.track)), (self.track, self.camera)), (len(self), cameras)
        )

    def thinned(self, most: int) -> "Tracks":
        """Keep the `most` longest tracks for each pair of first and last cameras.

        That bounds the work for each photo, and still keeps the few tracks that tie two lines.
        """
        first, last = self.camera[self.starts], self.camera[self.starts + self.lengths - 1]
        span = first * (self.camera.max(initial=0) + 1) + last
        # The golden ratio scatters the choice over the picture.
        order = np.lexsort((np.arange(len(self)) * 0.618034 % 1, -self.lengths, span))
        kept = np.zeros(len(self), bool)
        kept[order] = np.arange(len(self)) - np.searchsorted(span[order], span[order]) < most
        return self.where(kept[self.track])


def chain_ties(ties: Ties) -> Tracks:
    """Chain the tie points of pairs of photos into tracks, where they share a feature."""
    pixels = np.concatenate([np.empty((0, 4)), *ties.values()]).reshape(-1, 2)
    pairs = np.array(list(ties), np.intp).reshape(-1, 2)
    camera = np.repeat(pairs, [len(each) for each in ties.values()], 0).ravel()
    x, y = np.round(pixels).astype(np.intp).T
    _, first, feature = np.unique((camera << 34) + (x << 17) + y, True, True)
    links = coo_array(
        (np.ones(len(feature) // 2), (feature[::2], feature[1::2])), (len(first),) * 2
    )
    label = connected_components(links, directed=False)[1]
    return Tracks.of(label, camera[first], pixels[first], np.full(len(first), -1))


def triangulate(
    tracks: Tracks, origins: Floats, guesses: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Find the point nearest to each track's rays, by weighted least squares.

    Each observation is a ray from one of (M, 3) `origins` through one of (M, 3) `guesses`, which
    is at a likely distance. Its weight is the inverse variance of its angle. Rays that are nearly
    parallel give a point near the guesses. Returns (N, 3) points and (N, 3, 3) inverse covariances.
    """
    arms = guesses - origins
    squared = np.einsum("ma,ma->m", arms, arms)
    across = np.eye(3) - arms[:, :, None] * (arms / squared[:, None])[:, None]
    across *= (weights / squared)[:, None, None]
    across += np.eye(3) / squared[:, None, None]
    information = tracks.sums(across)
    pulls = tracks.sums(np.einsum("mab,mb->ma", across, guesses))
    points = np.linalg.solve(information, pulls[..., None])[..., 0]
    return points.astype(float), information
