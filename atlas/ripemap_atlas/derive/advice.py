"""Read what a survey lacks, and give the advice that the commands and the page both show."""

from datetime import date
from typing import NamedTuple

from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.seasons import current_season
from ripemap_atlas.harvest import advice as wording
from ripemap_atlas.harvest.status import COLOUR_CANNOT_TELL
from ripemap_atlas.store import field_records, flights, maps, pending, shortfalls, surveys
from ripemap_atlas.store.base import Store


class SurveyReport(NamedTuple):
    """How much of the map one survey counted, and the advice on it."""

    survey: str | None
    trees: int
    trees_counted: int
    advice: list[str]


def advice(atlas: Store) -> list[str]:
    """Give the advice on each orchard's latest survey."""
    with atlas.reading():
        orchards = surveys.orchard_names(atlas)
        return [
            f"{orchard}: {line}" if len(orchards) > 1 else line
            for orchard in orchards
            for line in survey_report(atlas, orchard).advice
        ]


def survey_report(atlas: Store, orchard: str, survey: str | None = None) -> SurveyReport:
    """Report on a survey, by default the orchard's latest."""
    last_stored = shortfalls.last_stored(atlas, orchard)
    if last_stored is None:
        return SurveyReport(None, 0, 0, [])
    names = [survey] if survey else [surveys.survey_names(atlas, orchard)[-1], last_stored[0]]
    survey = names[0]
    lines = list(
        wording.on_failures(
            pending.waiting_count(atlas, orchard),
            flights.flights_where(atlas, orchard=orchard),
            shortfalls.failed_photos(atlas, orchard),
        )
    )
    lines += wording.on_recount(flights.waiting_for_recount(atlas, orchard))
    # What was sent last may be of an earlier survey, and its troubles must be told too.
    for name in dict.fromkeys(names):
        start = "" if name == survey else f"In the survey {name}: "
        found = shortfalls.photo_shortfalls(atlas, orchard, name)
        lines += (start + line for line in wording.on_photos(found))
    if rows := shortfalls.coverage_by_row(atlas, orchard, survey):
        lines += wording.on_coverage(rows, *shortfalls.off_map(atlas, orchard))
    lines += wording.on_season(current_season(atlas, orchard), *last_stored)
    lines += wording.on_varieties(
        maps.variety_names(atlas, orchard),
        load_varieties(atlas, orchard),
        shortfalls.trees_with_note(atlas, orchard, COLOUR_CANNOT_TELL),
    )
    lines += wording.on_holds(field_records.holds_in_force(atlas, orchard))
    trees = sum(row.trees for row in rows)
    return SurveyReport(survey, trees, trees - sum(r.not_seen + r.not_counted for r in rows), lines)


def season_notice(atlas: Store, orchard: str, today: date) -> str | None:
    """Say so if the latest season that was flown is over, since its answers are out of date."""
    season = current_season(atlas, orchard)
    if season is None or today < season.first_day or season.has(today):
        return None
    return f"This is the {season} season, which is over. Nothing has been flown since."
