"""An atlas's orchards, their seasons and surveys, and the trees of one survey."""

from datetime import date
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import func, select

from ripemap_atlas.records import LONGEST_GAP_IN_SEASON_S, Tree
from ripemap_atlas.store import changes, shown_status
from ripemap_atlas.store.base import Store, unindexed
from ripemap_atlas.store.shown_status import tree_history
from ripemap_atlas.store.tables import (
    INTERVALS,
    flights,
    holds,
    orchards,
    photos,
    tree_changes,
    tree_surveys,
    tree_views,
    trees,
)
from ripemap_common.errors import RipemapError

_found = tree_surveys.c
ORCHARD_NAMES = sa.union(select(orchards.c.orchard), select(flights.c.orchard)).order_by("orchard")
IS_OF_FLIGHT = sa.and_(
    *(photos.c[name] == flights.c[name] for name in ("orchard", "survey", "flight"))
)
SHOWS_A_TREE = sa.exists().where(tree_views.c.photo == photos.c.fid).correlate(photos)
_LATITUDE_ON_MAP = select(photos.c.lat).where(IS_OF_FLIGHT, SHOWS_A_TREE).limit(1).scalar_subquery()
# A flight somewhere else starts no season here.
LATEST_FLIGHT_ON_MAP = (
    select(flights.c.first_s, _LATITUDE_ON_MAP.label("lat"))
    .where(
        flights.c.orchard == sa.bindparam("orchard"),
        flights.c.last_s < sa.bindparam("latest_s"),
        _LATITUDE_ON_MAP.is_not(None),
    )
    .order_by(flights.c.last_s.desc())
    .limit(1)
)
_STATUS_BEFORE = (
    select(tree_history.c.status)
    .where(
        tree_history.c.orchard == trees.c.orchard,
        tree_history.c.tree_id == trees.c.tree_id,
        tree_history.c.seen_s < _found.seen_s,
        tree_history.c.seen_s > _found.seen_s - LONGEST_GAP_IN_SEASON_S,
        tree_history.c.counted,
    )
    .order_by(tree_history.c.seen_s.desc())
    .limit(1)
)
TREE_COLUMNS = (
    *trees.c["tree_id", "row", "block", "position", "variety", "lon", "lat"],
    _found.survey,
    func.coalesce(shown_status.STATUS, "not_seen"),
    func.coalesce(_found.status, "not_seen"),
    *_found["fruit", "ripe_share", "sides", "confidence", "sure_of", "seen_at"],
    holds.c.reason,
    sa.case((_found.seen_s.is_not(None), _STATUS_BEFORE.scalar_subquery())),
    *_found[*INTERVALS, "fallen"],
)
"""In the order of the fields of `Tree`."""


class MappedFlight(NamedTuple):
    """What decides a flight's season: its start, its latitude, and the orchard's own month."""

    first_s: float
    lat: float
    season_month: int | None


def orchard_names(atlas: Store) -> list[str]:
    return atlas.column(ORCHARD_NAMES)


def choose_orchard(atlas: Store, name: str | None) -> str:
    """Check an orchard's name or, if there is none, give that of the atlas's only orchard."""
    names = orchard_names(atlas)
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    if not names:
        raise RipemapError(f"{atlas.address}: holds no photos yet")
    raise RipemapError(
        f"{atlas.address}: choose an orchard with --orchard-name: {', '.join(names)}"
    )


def survey_names(atlas: Store, orchard: str) -> list[str]:
    """Give an orchard's surveys, oldest first."""
    return atlas.column(
        select(flights.c.survey)
        .filter_by(orchard=orchard)
        .group_by(flights.c.survey)
        .order_by(func.max(flights.c.last_s).nulls_first(), flights.c.survey)
    )


def season_start(atlas: Store, orchard: str) -> date | None:
    """Give the first day of the season that the `trees` layer shows."""
    row = atlas.find_one(orchards, orchard=orchard)
    return row.season_start if row else None


def save_season_start(atlas: Store, orchard: str, first_day: date | None) -> None:
    atlas.update(orchards, {"orchard": orchard}, season_start=first_day)
    # The first trees of a season tell PostgreSQL's planner what this table will be like.
    atlas.analyze(tree_surveys)


def latest_flight_on_map(atlas: Store, orchard: str, before_s: float) -> MappedFlight | None:
    """Find the latest flight that shows a tree of the map, of those before a time."""
    settings = atlas.find_one(orchards, orchard=orchard)
    if settings is None or settings.map_digest is None:
        return None
    latest = atlas.execute(LATEST_FLIGHT_ON_MAP, orchard=orchard, latest_s=before_s).first()
    return MappedFlight(latest.first_s, latest.lat, settings.season_month) if latest else None


def shows_any_tree(atlas: Store, orchard: str) -> bool:
    return atlas.value(select(tree_views.c.photo).filter_by(orchard=orchard).limit(1)) is not None


def save_season_month(atlas: Store, orchard: str, month: int) -> None:
    atlas.upsert(orchards, ["orchard"], orchard=orchard, season_month=month)


def in_survey(source: sa.FromClause, survey: str | None) -> sa.Join:
    """Join to a source with `trees` each one's figures in a survey, by default as last seen."""
    wanted = _found.survey == (trees.c.survey if survey is None else survey)
    return source.outerjoin(tree_surveys, shown_status.IS_OF_TREE & wanted)


def surveyed_trees(atlas: Store, orchard: str, survey: str | None) -> list[Tree]:
    """Give the map's trees with their figures in a survey or, by default, as last seen."""
    if survey is not None and survey not in (names := survey_names(atlas, orchard)):
        raise RipemapError(f"{atlas.address}: has no survey {survey!r}; it has {', '.join(names)}")
    # Reading in the table's own order saves sorting the whole map.
    query = _trees_from(trees, survey).where(unindexed(trees.c.orchard) == orchard)
    found = list(map(Tree._make, atlas.execute(query.order_by(trees.c.fid))))
    if not found:
        raise RipemapError(f"{atlas.address}: has no orchard map; give one with --orchard")
    return found


def changed_trees(atlas: Store, orchard: str, survey: str | None, after: int) -> list[Tree]:
    """Give those of `surveyed_trees` that have changed since the change numbered `after`."""
    query = _trees_from(tree_changes.join(trees, changes.IS_OF_TREE), survey).where(
        unindexed(tree_changes.c.orchard) == orchard, tree_changes.c.number > after
    )
    return list(map(Tree._make, atlas.execute(query)))


def _trees_from(source: sa.FromClause, survey: str | None) -> sa.Select:
    return select(*TREE_COLUMNS).select_from(
        shown_status.with_holds_and_picks(in_survey(source, survey))
    )
