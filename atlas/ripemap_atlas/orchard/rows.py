"""Work out rows, their direction and the order of their trees, from the trees' positions.

Positions are (N, 2) of (east, north) in metres, and `row_of` numbers each tree's row from 0. The
limits are judgements.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats, Indices, to_the_right

SAME_DIRECTION = np.cos(np.radians(15))
LONGEST_GAP_TREES = 8
MOST_DIRECTIONS = 12


def median_spacing(xy: Floats) -> float:
    """Give the median distance from each of (N, 2) points to its nearest neighbour."""
    return float(np.median(cKDTree(xy).query(xy, k=2)[0][:, 1]))


def row_directions(xy: Floats, row_of: Indices) -> Floats:
    """Give each tree a unit vector along its row's principal axis: northward, or else eastward."""
    counts = np.bincount(row_of)
    means = np.column_stack([np.bincount(row_of, column) for column in xy.T]) / counts[:, None]
    # Squaring a complex offset doubles its angle, so that opposite directions add up.
    squares = np.square((xy - means[row_of]) @ (1, 1j))
    spread = np.bincount(row_of, squares.real) + 1j * np.bincount(row_of, squares.imag)
    # A row of one tree runs as the others do.
    angle = np.angle(np.where(counts > 1, spread, spread.sum() - 1e-9)) / 2
    return _forward(np.column_stack([np.cos(angle), np.sin(angle)]))[row_of]


def _forward(directions: Floats) -> Floats:
    """Flip the (..., 2) directions that point away from north-north-east."""
    return directions * np.where(directions @ (0.5, 1) < 0, -1, 1)[..., None]


def find_rows(xy: Floats) -> Indices:
    """Group trees into rows, and give each tree's row, numbered from 0 side by side.

    A row runs towards a tree's nearest neighbours. The commonest direction is taken first, and then
    that of the trees that are left.
    """
    rows = np.zeros(len(xy), np.intp)
    if len(xy) < 2:
        return rows
    distances, neighbours = cKDTree(xy).query(xy, range(2, min(len(xy), 5) + 1))
    links = (xy[neighbours] - xy[:, None]) / np.maximum(distances, 1e-6)[..., None]
    links[distances > 1.15 * distances[:, :1]] = 0
    unassigned, found = np.arange(len(xy)), 0
    for remaining_tries in reversed(range(MOST_DIRECTIONS)):
        along = _dominant_direction(links[unassigned].reshape(-1, 2))
        aligned = (np.abs(links[unassigned] @ along) > SAME_DIRECTION).any(axis=1) | (
            not remaining_tries
        )
        spacing = (
            max(float(np.median(distances[unassigned[aligned], 0])), 0.1) if aligned.any() else 1.0
        )
        lines = _group_into_lines(xy[unassigned], along, spacing)
        taken = (np.bincount(lines, aligned) >= 0.5 * np.bincount(lines))[lines]
        rows[unassigned[taken]] = found + np.unique(lines[taken], return_inverse=True)[1]
        found, unassigned = rows.max() + 1, unassigned[~taken]
        if not len(unassigned):
            break
    return rows


def _dominant_direction(directions: Floats) -> Floats:
    """Give the unit vector of the commonest of (N, 2) directions, taking opposites as one."""
    doubled = np.square(directions @ (1, 1j))
    candidates = np.exp(1j * np.radians(np.arange(0, 360, 5)))
    sample = doubled[:: 1 + len(doubled) // 20_000]
    peak = candidates[((sample[:, None] / candidates).real > SAME_DIRECTION).sum(axis=0).argmax()]
    angle = np.angle(doubled[(doubled / peak).real > 0.8].sum() + 1e-9 * peak) / 2
    return _forward(np.array([np.cos(angle), np.sin(angle)]))


def _group_into_lines(xy: Floats, along: Floats, spacing: float) -> Indices:
    """Link trees into lines that run `along`, and number the lines from left to right."""
    across = xy @ to_the_right(along)
    squeezed = np.column_stack([across, xy @ along * 0.6 / (LONGEST_GAP_TREES + 1.5)])
    pairs = cKDTree(squeezed).query_pairs(0.6 * spacing, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), pairs.T), (len(xy), len(xy)))
    lines = connected_components(graph, directed=False)[1]
    offsets = np.bincount(lines, across) / np.bincount(lines)
    ranks = np.argsort(np.argsort(offsets, kind="stable"))
    return ranks[lines]


def positions_in_rows(xy: Floats, row_of: Indices) -> Indices:
    """Number each tree in its row from 1, counting from the end that the map lists first."""
    along = (xy * row_directions(xy, row_of)).sum(axis=1)
    counts = np.bincount(row_of)
    listed = np.arange(len(xy)) - (np.bincount(row_of, np.arange(len(xy))) / counts)[row_of]
    along *= np.where(np.bincount(row_of, listed * along) < 0, -1, 1)[row_of]
    order = np.lexsort((along, row_of))
    positions = np.empty(len(xy), np.intp)
    positions[order] = 1 + np.arange(len(xy)) - np.repeat(np.cumsum(counts) - counts, counts)
    return positions
