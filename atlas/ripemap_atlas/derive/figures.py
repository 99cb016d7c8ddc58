"""Work out the figures of the trees and cells whose views have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ripemap_atlas.cells import cell_figures, cell_outlines
from ripemap_atlas.fusing import fuse
from ripemap_atlas.seasons import day_of
from ripemap_atlas.store import answers, field_records, trees
from ripemap_atlas.store.answers import Place, Touched
from ripemap_atlas.store.base import Store, in_chunks
from ripemap_atlas.varieties import Varieties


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
        trees.refresh_trees(atlas, orchard, sorted(set().union(*by_survey.values())))


def _update_cell(atlas: Store, place: Place) -> None:
    if views := answers.views_of_cell(atlas, place):
        (outline,) = cell_outlines(np.array([place[2].split("/")], np.intp))
        answers.save_cell(atlas, place, outline, **cell_figures(views)._asdict())
    else:
        answers.delete_cell(atlas, place)


def _update_trees(
    atlas: Store, orchard: str, survey: str, tree_ids: Iterable[str], rules: Varieties
) -> None:
    for chunk in in_chunks(tree_ids):
        views = trees.views_of(atlas, orchard, survey, chunk)
        variety = trees.varieties_of(atlas, orchard, chunk)
        figures = {
            tree_id: fuse(views[tree_id], rules.rule(variety[tree_id]))
            if tree_id in views
            else None
            for tree_id in chunk
        }
        trees.save_figures(atlas, orchard, survey, figures)
        days = {tree_id: day_of(own.seen_at) for tree_id, own in figures.items() if own}
        field_records.carry_picks(
            atlas, orchard, survey, {t: day for t, day in days.items() if day}
        )
