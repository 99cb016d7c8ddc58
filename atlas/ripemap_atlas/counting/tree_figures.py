"""A tree's figures in one survey, from all its views."""

from collections.abc import Sequence

import numpy as np

from ripemap_atlas.counting.canopy_patches import SHOWN, VIEW_SHAPE, combine
from ripemap_atlas.counting.tracks import POINT_COLUMNS, POINT_TYPE, Observations, count_distinct
from ripemap_atlas.orchard.map_matching import SURE_ENOUGH
from ripemap_atlas.records import TreeFigures, TreeView

# A view this much less sure than a tree's best one would only blur its count.
LEAST_RELATIVE_CONFIDENCE = 0.5
# Slightly wrong poses would make one fruit several, so the count by patches holds the other in.
DISTINCT_BOUNDS = (0.7, 1.5)


def _points(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, POINT_TYPE).reshape(-1, POINT_COLUMNS).astype(np.float32)


def tree_figures(rows: Sequence[TreeView]) -> TreeFigures:
    """Combine a tree's views, which must be in a fixed order, into figures without a status."""
    latest = max(rows, key=lambda row: row.clock_s or 0)
    figures = TreeFigures(len(rows), latest.taken_at, latest.clock_s)
    fine = [row for row in rows if row.view is not None]
    least = LEAST_RELATIVE_CONFIDENCE * max((row.confidence for row in fine), default=0)
    fine = [row for row in fine if row.confidence >= least]
    views = np.frombuffer(b"".join(row.view or b"" for row in fine), "<f4").reshape(-1, *VIEW_SHAPE)
    count = combine(views.astype(float)) if fine else None
    if count is None:
        return figures
    distinct = count_distinct([Observations(row.flight, _points(row.points)) for row in fine])
    if distinct is not None:
        count = count._replace(
            fruit=float(np.clip(distinct, *np.multiply(count.fruit, DISTINCT_BOUNDS)))
        )
    confidence_at = [(row.confidence, row.row_confidence) for row in fine]
    tree, row = np.average(confidence_at, 0, views[:, SHOWN].sum(axis=1)).tolist()
    sure_of = "tree" if tree > SURE_ENOUGH else "row" if row > SURE_ENOUGH else "block"
    return figures._replace(
        fruit=count.fruit,
        ripe_share=None if count.ripe_share is None else round(count.ripe_share, 3),
        sides=count.sides,
        confidence=round(tree, 3),
        sure_of=sure_of,
    )
