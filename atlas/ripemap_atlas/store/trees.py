"""Each tree's views and figures by survey, and the `trees` layer, which shows the latest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import select

from ripemap_atlas.records import TreeFigures, TreeView
from ripemap_atlas.store import changes
from ripemap_atlas.store.base import Store, in_chunks
from ripemap_atlas.store.shown_status import IS_OF_TREE, tree_history
from ripemap_atlas.store.tables import FRUIT_FIGURES, photos, tree_surveys, tree_views, trees

NOT_THIS_SEASON = "not seen this season"
SHOWN = ("status", "note", *FRUIT_FIGURES, "sides", "views", "confidence", "seen_at", "seen_s")
_ORCHARD = sa.bindparam("of_orchard", type_=trees.c.orchard.type)
_IDS = sa.bindparam("tree_ids", type_=trees.c.tree_id.type, expanding=True)

VIEWS = (
    select(
        *tree_views.c["tree_id", "view", "points", "confidence", "row_confidence"],
        *photos.c["flight", "taken_at", "clock_s"],
        tree_views.c.doubt,
    )
    .select_from(tree_views.join(photos, photos.c.fid == tree_views.c.photo))
    .where(
        tree_views.c.orchard == _ORCHARD,
        tree_views.c.tree_id.in_(_IDS),
        tree_views.c.survey == sa.bindparam("survey"),
    )
    .order_by(photos.c.photo_id)
)
VARIETIES = select(trees.c.tree_id, trees.c.variety).where(
    trees.c.orchard == _ORCHARD, trees.c.tree_id.in_(_IDS)
)
# A later survey that could count nothing, such as one high photo, does not wipe an answer.
_LATEST_SURVEY = (
    select(tree_surveys.c.survey)
    .where(
        IS_OF_TREE,
        tree_surveys.c.seen_s.is_(None)
        | tree_surveys.c.seen_s.between(sa.bindparam("start_s"), sa.bindparam("end_s")),
    )
    .order_by(
        tree_surveys.c.fruit.is_(None),
        tree_surveys.c.seen_s.desc().nulls_last(),
        tree_surveys.c.survey.desc(),
    )
    .limit(1)
)
CHOOSE_SURVEY = (
    trees.update()
    .where(trees.c.orchard == _ORCHARD)
    .values(
        dict.fromkeys(SHOWN, sa.null())
        | {
            "survey": _LATEST_SURVEY.scalar_subquery(),
            "status": "not_seen",
            "views": 0,
            "note": sa.case((sa.exists().where(IS_OF_TREE), NOT_THIS_SEASON)),
        }
    )
)
SHOW_FIGURES = (
    trees.update()
    .where(
        trees.c.orchard == _ORCHARD,
        *(tree_history.c[name] == trees.c[name] for name in ("orchard", "tree_id", "survey")),
    )
    .values({name: tree_history.c[name] for name in SHOWN})
)
CHOOSE_SURVEY_OF_SOME = CHOOSE_SURVEY.where(trees.c.tree_id.in_(_IDS))
SHOW_FIGURES_OF_SOME = SHOW_FIGURES.where(trees.c.tree_id.in_(_IDS))


class Span(NamedTuple):
    """The first and the last time of the photos that count."""

    start_s: float
    end_s: float


def views_of(
    atlas: Store, orchard: str, survey: str, tree_ids: Sequence[str]
) -> dict[str, list[TreeView]]:
    """Give each tree's views in a survey, in a fixed order. Ask for one chunk of ids at a time."""
    views = defaultdict(list)
    for tree_id, *view in atlas.rows(VIEWS, of_orchard=orchard, survey=survey, tree_ids=tree_ids):
        views[tree_id].append(TreeView(*view))
    return views


def varieties_of(atlas: Store, orchard: str, tree_ids: Sequence[str]) -> dict[str, str | None]:
    return atlas.mapping(VARIETIES, of_orchard=orchard, tree_ids=tree_ids)


def save_figures(
    atlas: Store, orchard: str, survey: str, figures: Mapping[str, TreeFigures | None]
) -> None:
    """Store trees' figures in a survey. None says that the survey no longer shows the tree."""
    rows = []
    for tree_id, own in figures.items():
        key = {"orchard": orchard, "tree_id": tree_id, "survey": survey}
        if own is None:
            atlas.delete(tree_surveys, **key)
        else:
            rows.append(key | own._asdict())
    atlas.upsert_many(tree_surveys, ["orchard", "tree_id", "survey"], rows)


def show_trees(
    atlas: Store, orchard: str, span: Span, tree_ids: Sequence[str] | None = None
) -> None:
    """Give trees of the layer, by default all, the figures of their latest survey in a span."""
    if tree_ids is None:
        atlas.execute(CHOOSE_SURVEY, of_orchard=orchard, **span._asdict())
        atlas.execute(SHOW_FIGURES, of_orchard=orchard)
    for chunk in in_chunks(tree_ids or ()):
        atlas.execute(CHOOSE_SURVEY_OF_SOME, of_orchard=orchard, tree_ids=chunk, **span._asdict())
        atlas.execute(SHOW_FIGURES_OF_SOME, of_orchard=orchard, tree_ids=chunk)
    changes.note(atlas, orchard, tree_ids)


def latest_surveys(atlas: Store, orchard: str, tree_ids: Sequence[str]) -> dict[str, str | None]:
    """Give the survey that the layer shows of each of these trees, if the map has the tree."""
    query = select(trees.c.tree_id, trees.c.survey).filter_by(orchard=orchard)
    return {
        tree_id: survey
        for chunk in in_chunks(tree_ids)
        for tree_id, survey in atlas.rows(query.where(trees.c.tree_id.in_(chunk)))
    }
