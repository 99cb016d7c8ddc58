"""Keep the `trees` layer and the holds to the latest season that was flown."""

import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from ripemap_atlas.harvest.seasons import FURTHEST_AHEAD_S, Season, season_of
from ripemap_atlas.store import field_records, surveys, trees
from ripemap_atlas.store.base import Store

DAY_S = 24 * 3600


def current_season(atlas: Store, orchard: str) -> Season | None:
    """Give the season that the `trees` layer shows; None until a dated photo shows a tree."""
    first_day = surveys.season_start(atlas, orchard)
    return Season(first_day) if first_day else None


def refresh_trees(atlas: Store, orchard: str, tree_ids: Sequence[str]) -> None:
    """Bring these trees of the layer up to date, or all of them if the season has changed."""
    season = _latest_season_flown(atlas, orchard)
    if season != (shown := current_season(atlas, orchard)):
        # An orchard's first season changes no other tree, and a large map is slow to go through.
        if shown or field_records.latest_readings(atlas, orchard):
            refresh_orchard(atlas, orchard)
            return
        surveys.save_season_start(atlas, orchard, season.first_day if season else None)
    trees.show_trees(atlas, orchard, _span_of(season), tree_ids)


def refresh_orchard(atlas: Store, orchard: str) -> None:
    """Work out an orchard's season and which holds are in force, and show all its trees anew."""
    season = _latest_season_flown(atlas, orchard)
    first_day, span = season.first_day if season else None, _span_of(season)
    surveys.save_season_start(atlas, orchard, first_day)
    field_records.put_holds_in_force(atlas, orchard, first_day, span.start_s)
    trees.show_trees(atlas, orchard, span)


def _latest_season_flown(atlas: Store, orchard: str) -> Season | None:
    flight = surveys.latest_flight_on_map(atlas, orchard, time.time() + FURTHEST_AHEAD_S)
    if flight is None:
        return None
    # The day is in UTC, as are the times of the trees that the season must take in.
    day = datetime.fromtimestamp(flight.first_s, UTC).date()
    return season_of(day, flight.lat, flight.season_month)


def _span_of(season: Season | None) -> trees.Span:
    if season is None:
        return trees.Span(0.0, sys.float_info.max)
    # The season's last flight may run on past its last midnight.
    return trees.Span(season.start_s, season.end_s + DAY_S)
