"""Combine all the views of a tree in one survey into its figures."""

from collections.abc import Sequence

import numpy as np

from ripemap_atlas.counting.canopy_patches import SHOWN, VIEW_SHAPE, count_by_patches
from ripemap_atlas.counting.tracks import (
    POINT_COLUMNS,
    POINT_TYPE,
    PhotoDetections,
    count_distinct,
)
from ripemap_atlas.orchard.map_matching import LEAST_CONFIDENCE
from ripemap_atlas.records import TreeFigures, TreeView

# A view with under this share of the best one's confidence would only blur the count.
LEAST_RELATIVE_CONFIDENCE = 0.5
# Slightly wrong poses split one fruit into several tracks, so the count of tracks is kept within
# these multiples of the count by patches. A judgement.
DISTINCT_BOUNDS = (0.7, 1.5)


def _unpack_points(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, POINT_TYPE).reshape(-1, POINT_COLUMNS).astype(np.float32)


def tree_figures(views: Sequence[TreeView]) -> TreeFigures:
    """Combine a tree's views, which must be in a fixed order, into figures without a status."""
    latest = max(views, key=lambda view: view.clock_s or 0)
    figures = TreeFigures(len(views), latest.taken_at, latest.clock_s)
    usable = [view for view in views if view.view is not None]
    least = LEAST_RELATIVE_CONFIDENCE * max((view.confidence for view in usable), default=0)
    usable = [view for view in usable if view.confidence >= least]
    packed = b"".join(view.view or b"" for view in usable)
    patches = np.frombuffer(packed, "<f4").reshape(-1, *VIEW_SHAPE)
    count = count_by_patches(patches.astype(float)) if usable else None
    if count is None:
        return figures
    observations = [PhotoDetections(view.flight, _unpack_points(view.points)) for view in usable]
    distinct = count_distinct(observations)
    if distinct is not None:
        count = count._replace(
            fruit=float(np.clip(distinct, *np.multiply(count.fruit, DISTINCT_BOUNDS)))
        )
    confidences = [(view.confidence, view.row_confidence) for view in usable]
    tree, row = np.average(confidences, 0, patches[:, SHOWN].sum(axis=1)).tolist()
    sure_of = "tree" if tree > LEAST_CONFIDENCE else "row" if row > LEAST_CONFIDENCE else "block"
    return figures._replace(
        fruit=count.fruit,
        ripe_share=None if count.ripe_share is None else round(count.ripe_share, 3),
        sides=count.sides,
        confidence=round(tree, 3),
        sure_of=sure_of,
    )
