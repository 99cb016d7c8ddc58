"""Work out the figures of the trees and cells whose views have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ripemap_atlas.counting.cell_figures import cell_figures
from ripemap_atlas.counting.tree_figures import tree_figures
from ripemap_atlas.derive.picks import carry_picks
from ripemap_atlas.derive.seasons import refresh_trees
from ripemap_atlas.geometry.grid import cell_outlines
from ripemap_atlas.harvest.status import with_status
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import Place, day_of
from ripemap_atlas.store import answers, trees
from ripemap_atlas.store.answers import Touched
from ripemap_atlas.store.base import Store, in_chunks


def update_figures(atlas: Store, touched: Touched, rules_of: Callable[[str], Varieties]) -> None:
    """Call it within `writing`. `rules_of` gives an orchard's variety rules."""
    for place in sorted(touched.cells):
        _update_cell(atlas, place)
    by_orchard: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for orchard, survey, tree_id in sorted(touched.trees):
        by_orchard[orchard][survey].append(tree_id)
    for orchard, by_survey in by_orchard.items():
        for survey, tree_ids in by_survey.items():
            _update_trees(atlas, orchard, survey, tree_ids, rules_of(orchard))
        refresh_trees(atlas, orchard, sorted(set().union(*by_survey.values())))


def _update_cell(atlas: Store, place: Place) -> None:
    if views := answers.views_of_cell(atlas, place):
        (outline,) = cell_outlines(np.array([place[2].split("/")], np.intp))
        answers.save_cell(atlas, place, outline, cell_figures(views))
    else:
        answers.delete_cell(atlas, place)


def _update_trees(
    atlas: Store, orchard: str, survey: str, tree_ids: Iterable[str], rules: Varieties
) -> None:
    for chunk in in_chunks(tree_ids):
        views = trees.views_of(atlas, orchard, survey, chunk)
        variety = trees.varieties_of(atlas, orchard, chunk)
        figures = {
            tree_id: with_status(tree_figures(views[tree_id]), rules.rule(variety[tree_id]))
            if tree_id in views
            else None
            for tree_id in chunk
        }
        trees.save_figures(atlas, orchard, survey, figures)
        days = {tree_id: day_of(own.seen_at) for tree_id, own in figures.items() if own}
        carry_picks(atlas, orchard, survey, {t: day for t, day in days.items() if day})
