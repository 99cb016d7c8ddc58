"""Combine all the views of a tree in one survey into its figures."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ripemap_atlas.counting import intervals
from ripemap_atlas.counting.canopy_patches import SHOWN, VIEW_SHAPE, count_by_patches
from ripemap_atlas.counting.fruit_map import fruit_of_tree
from ripemap_atlas.counting.sightings import Sighting
from ripemap_atlas.orchard.map_matching import LEAST_CONFIDENCE
from ripemap_atlas.records import SCALE_UNKNOWN, TreeFigures, TreeView

# A view with under this share of the best one's confidence would only blur the count.
LEAST_RELATIVE_CONFIDENCE = 0.5
# A tree is counted fruit by fruit if one group has this many views of it. Both are judgements.
FEWEST_MAPPED_VIEWS = 3


def tree_figures(views: Sequence[TreeView]) -> TreeFigures:
    """Combine a tree's views, which must be in a fixed order, into figures without a status."""
    latest = max(views, key=lambda view: view.clock_s or 0)
    figures = TreeFigures(len(views), latest.taken_at, latest.clock_s)
    least = LEAST_RELATIVE_CONFIDENCE * max((v.confidence for v in views if v.view), default=0)
    every = [(view, Sighting.unpack(view.points)) for view in views]
    usable = [
        (v, seen) for v, seen in every if v.view and v.confidence >= least and seen.is_distinct
    ]
    # A search at the wrong scale finds nothing, which must not be averaged in.
    usable = [(view, seen) for view, seen in usable if seen.is_scale_known] or usable
    packed = b"".join(view.view or b"" for view, _ in usable)
    patches = np.frombuffer(packed, "<f4").reshape(-1, *VIEW_SHAPE).astype(float)
    by_patches = count_by_patches(patches) if usable else None
    if by_patches is None:
        return figures

    count, share = intervals.of_patches(by_patches)
    groups = np.array([seen.group for _, seen in usable])
    views_by_group = Counter(groups[groups > 0].tolist())
    is_mapped = max(views_by_group.values(), default=0) >= FEWEST_MAPPED_VIEWS
    if is_mapped and (covered := count_by_patches(patches[groups > 0])):
        # A landmark belongs to one photo of its group, which need not be a usable view itself.
        fruit = fruit_of_tree([seen for _, seen in every if seen.group in views_by_group])
        mapped = intervals.of_landmarks(fruit[~fruit["is_fallen"]], covered.coverage)
        # A map with less fruit than one view shows has lost most of it.
        if mapped[0].value >= intervals.of_patches(covered)[0].low:
            (count, share), by_patches = mapped, covered
            fallen = fruit["weight"][fruit["is_fallen"]].sum(dtype=float)
            figures = figures._replace(fallen=round(float(fallen), 1))
    if share:
        value, low, high = (round(float(each), 3) for each in share)
        figures = figures._replace(ripe_share=value, ripe_share_low=low, ripe_share_high=high)

    shown = patches[:, SHOWN].sum(axis=1)
    confidences = [(view.confidence, view.row_confidence) for view, _ in usable]
    tree, row = np.average(confidences, 0, shown).tolist()
    sure_of = "tree" if tree > LEAST_CONFIDENCE else "row" if row > LEAST_CONFIDENCE else "block"
    return figures._replace(
        fruit=float(count.value),
        fruit_low=round(float(count.low), 1),
        fruit_high=round(float(count.high), 1),
        sides=by_patches.sides,
        confidence=round(tree, 3),
        sure_of=sure_of,
        doubt=None if sure_of == "tree" else usable[shown.argmax()][0].doubt,
        note=None if any(seen.is_scale_known for _, seen in usable) else SCALE_UNKNOWN,
    )
