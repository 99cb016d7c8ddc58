"""What the grower should know about a survey, and what would make it better."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.seasons import current_season
from ripemap_atlas.harvest.picklist import natural_order
from ripemap_atlas.harvest.status import COLOUR_CANNOT_TELL
from ripemap_atlas.store import field_records, flights, maps, pending, shortfalls, surveys
from ripemap_atlas.store.base import Row, Store
from ripemap_common.words import counted

MOST_LISTED = 6
MOST_VARIETIES_LISTED = 10
NEEDS_ORDINARY_PHOTOS = "Fruit is judged by its colour, so send the ordinary photos."
REMEDIES = {
    "blurred": "Fly slower, use a faster shutter, and check the focus.",
    "too dark": "Fly in more light, or raise the exposure.",
    "too bright": "Lower the exposure.",
    "false colour": NEEDS_ORDINARY_PHOTOS,
    "thermal": NEEDS_ORDINARY_PHOTOS,
    "spherical": "Send the single photos in place of the panorama.",
}
TREE_STATES = {
    "not_seen": "Fly again, as not covered",
    "not_counted": "Fly again, as seen but not counted",
    "one_side": "Counted from one side only",
    "in_doubt": (
        "In doubt until you fly over the row ends, or pin a tree with `ripemap align --pin`"
    ),
}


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
    # What was sent last may be of an earlier day, and its troubles must be told too.
    also = None if survey else last_stored[0]
    survey = survey or surveys.survey_names(atlas, orchard)[-1]
    rows = shortfalls.coverage_by_row(atlas, orchard, survey)
    lines = [
        *_failure_advice(atlas, orchard),
        *_photo_advice(atlas, orchard, survey),
        *(
            f"In the survey {also}: {line}"
            for line in (_photo_advice(atlas, orchard, also) if also and also != survey else ())
        ),
        *(_map_advice(atlas, orchard, rows) if rows else ()),
        *_season_advice(atlas, orchard, *last_stored),
        *_tree_advice(atlas, orchard),
    ]
    trees = sum(row.trees for row in rows)
    return SurveyReport(survey, trees, trees - sum(r.not_seen + r.not_counted for r in rows), lines)


def season_notice(atlas: Store, orchard: str, today: date) -> str | None:
    """Say so if the latest season that was flown is over, since its answers are out of date."""
    season = current_season(atlas, orchard)
    if season is None or today < season.first_day or season.has(today):
        return None
    return f"This is the {season} season, which is over. Nothing has been flown since."


def _failure_advice(atlas: Store, orchard: str) -> Iterator[str]:
    if waiting := pending.waiting_count(atlas, orchard):
        yield (
            f"Not yet in these figures: {counted(waiting, 'photo')}. A running stream will add "
            "them, or else `ripemap align`."
        )
    for flight in flights.flights_where(atlas, orchard=orchard):
        if flight.alignment_failure:
            yield (
                f"The flight {flight.key.flight} could not be aligned, and is placed by its tags "
                f"alone ({flight.alignment_failure}). `ripemap align` tries again."
            )
    for reason, count, example in shortfalls.placing_failures(atlas, orchard)[:MOST_LISTED]:
        yield (
            f"Stored, but could not be placed: {counted(count, 'photo')}, such as {example} "
            f"({reason}). `ripemap align` tries again."
        )


def _photo_advice(atlas: Store, orchard: str, survey: str) -> Iterator[str]:
    if unaimed := shortfalls.unaimed_count(atlas, orchard, survey):
        yield (
            f"Placed only roughly, and not searched for fruit: {counted(unaimed, 'photo')} without "
            "a height, heading, pitch or lens. `ripemap inspect` shows which option supplies it."
        )
    if (high := shortfalls.too_high(atlas, orchard, survey)).photos:
        yield (
            f"Too high to count fruit: in {counted(high.photos, 'photo')} a fruit is about "
            f"{high.fruit_px:.0f} px wide. Fly at {math.floor(high.highest_m)} m or lower."
        )
    for flaw, count, example in shortfalls.flaws(atlas, orchard, survey):
        photos = f"{counted(count, 'photo')}, such as {example}"
        yield f"Not counted, as {flaw}: {photos}. {REMEDIES[flaw]}"
    for note, count, example in shortfalls.notes(atlas, orchard, survey)[:MOST_LISTED]:
        yield f"In {counted(count, 'photo')}, such as {example}: {note}"


def _map_advice(atlas: Store, orchard: str, rows: Sequence[Row]) -> Iterator[str]:
    if (away := shortfalls.off_map(atlas, orchard)).photos:
        yield (
            f"Taken away from the map, and counted on no tree: {counted(away.photos, 'photo')}, "
            f"such as {away.example}. If they are of another orchard, send them again with its "
            "--orchard-name and its map."
        )
    trees = sum(row.trees for row in rows)
    if sum(row.not_seen for row in rows) == trees:
        yield (
            "No photo shows a tree of the map. Is it the right map, with longitude before latitude?"
        )
        return
    for state, what in TREE_STATES.items():
        if chosen := [row for row in rows if getattr(row, state)]:
            count = sum(getattr(row, state) for row in chosen)
            yield f"{what}: {count:,} of {trees:,} trees, in {_places(chosen)}."


def _places(rows: Sequence[Row]) -> str:
    """Name some rows, as in "block A, rows 1, 2, 4"."""
    by_block = defaultdict(list)
    for row in sorted(rows, key=lambda row: (natural_order(row.block), natural_order(row.row))):
        by_block[row.block].append(str(row.row))
    places = []
    for block, own in by_block.items():
        listed = ", ".join(own) if len(own) <= MOST_LISTED else f"from {own[0]} to {own[-1]}"
        places.append(f"{f'block {block}, ' if block else ''}row{'s' * (len(own) > 1)} {listed}")
    return "; ".join(places[:MOST_LISTED]) + " and more" * (len(places) > MOST_LISTED)


def _season_advice(atlas: Store, orchard: str, survey: str, day: date | None) -> Iterator[str]:
    season = current_season(atlas, orchard)
    if season and day and not season.has(day):
        when = "before" if day < season.first_day else "after"
        yield (
            f"The photos stored last are dated {day}, {when} the {season} season, so the pick list "
            f"leaves them out. `ripemap picklist --survey {survey}` shows them."
        )


def _tree_advice(atlas: Store, orchard: str) -> Iterator[str]:
    if green := shortfalls.trees_with_note(atlas, orchard, COLOUR_CANNOT_TELL):
        yield (
            f"Colour cannot tell when green varieties are ready: {green:,} such trees are "
            "counted but unclear."
        )
    rules = load_varieties(atlas, orchard)
    unknown = [name for name in maps.variety_names(atlas, orchard) if not rules.knows(name)]
    for is_doubtful, what in (
        (False, "Judged as bicolour, since Ripemap does not know these varieties"),
        (True, "Not judged, since these names leave the colour in doubt"),
    ):
        if names := [name for name in unknown if (rules.rule(name).ripe_at is None) == is_doubtful]:
            listed = ", ".join(names[:MOST_VARIETIES_LISTED])
            yield f"{what}: {listed}. Give their colours with --varieties."
    for hold in field_records.holds_in_force(atlas, orchard):
        place = f"Block {hold.block}" if hold.block else "The orchard"
        yield f"{place} is held back: {hold.reason}{f', as of {hold.day}' if hold.day else ''}."
