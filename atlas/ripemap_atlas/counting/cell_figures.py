"""Combine all the views of a grid cell into its figures, where there is no map."""

import math
from collections import Counter
from collections.abc import Sequence

from ripemap_atlas.records import CellFigures, CellView

# With less than this share of a cell searched, scaling up its fruit would be a guess.
LEAST_SEARCHED_SHARE = 0.25


def cell_figures(views: Sequence[CellView]) -> CellFigures:
    """Combine a cell's views into the fruit of an average view, and the commonest label."""
    labels = Counter(view.label for view in views if view.label)
    searched = [view for view in views if view.fruit is not None]
    share = math.fsum(view.share for view in searched)
    fruit, ripe = sum(v.fruit or 0 for v in searched), sum(v.ripe or 0 for v in searched)
    return CellFigures(
        views=len(views),
        fruit=round(fruit / share, 1) if share >= LEAST_SEARCHED_SHARE else None,
        ripe_share=round(ripe / fruit, 3) if fruit else None,
        label=max(sorted(labels), key=labels.__getitem__, default=None),
    )
