"""A tree's figures in one survey, from all its views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ripemap_atlas.distinct import POINT_COLUMNS, POINT_TYPE, Glimpse, count_distinct
from ripemap_atlas.matching import SURE_ENOUGH
from ripemap_atlas.records import TreeView
from ripemap_atlas.status import COLOUR_CANNOT_TELL, NOT_COUNTED, status_of
from ripemap_atlas.varieties import Rule
from ripemap_atlas.views import SHOWN, VIEW_SHAPE, combine

# A view this much less sure than a tree's best one would only blur its count.
LEAST_RELATIVE_CONFIDENCE = 0.5
# Slightly wrong poses would make one fruit several, so the count by patches holds the other in.
DISTINCT_BOUNDS = (0.7, 1.5)


class TreeFigures(NamedTuple):
    """Unless `sure_of` is "tree", its fruit holds only in the sum of its row or block."""

    views: int
    seen_at: str | None
    seen_s: float | None
    status: str = "unclear"
    note: str | None = NOT_COUNTED
    fruit: float | None = None
    ripe_share: float | None = None
    sides: int | None = None
    confidence: float | None = None
    sure_of: str | None = None


def _points(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, POINT_TYPE).reshape(-1, POINT_COLUMNS).astype(np.float32)


def fuse(rows: Sequence[TreeView], rule: Rule) -> TreeFigures:
    """Combine a tree's views, which must be in a fixed order, into its figures."""
    latest = max(rows, key=lambda row: row.clock_s or 0)
    figures = TreeFigures(len(rows), latest.taken_at, latest.clock_s)
    fine = [row for row in rows if row.view is not None]
    least = LEAST_RELATIVE_CONFIDENCE * max((row.confidence for row in fine), default=0)
    fine = [row for row in fine if row.confidence >= least]
    views = np.frombuffer(b"".join(row.view or b"" for row in fine), "<f4").reshape(-1, *VIEW_SHAPE)
    count = combine(views.astype(float)) if fine else None
    if count is None:
        return figures
    distinct = count_distinct([Glimpse(row.flight, _points(row.points)) for row in fine])
    if distinct is not None:
        count = count._replace(
            fruit=float(np.clip(distinct, *np.multiply(count.fruit, DISTINCT_BOUNDS)))
        )
    sureness = [(row.confidence, row.row_confidence) for row in fine]
    tree, row = np.average(sureness, 0, views[:, SHOWN].sum(axis=1)).tolist()
    sure_of = "tree" if tree > SURE_ENOUGH else "row" if row > SURE_ENOUGH else "block"
    ripe_share = (
        None if rule.ripe_at is None or count.ripe_share is None else round(count.ripe_share, 3)
    )
    status = status_of(count.fruit, ripe_share, rule)
    note = COLOUR_CANNOT_TELL if status == "unclear" else None
    if sure_of != "tree":
        status, note = "unclear", f"its fruit counts in its {sure_of}, as the match is in doubt"
    return figures._replace(
        status=status,
        note=note,
        fruit=round(count.fruit, 1),
        ripe_share=ripe_share,
        sides=count.sides,
        confidence=round(tree, 3),
        sure_of=sure_of,
    )
