"""Put in words what a survey lacks, and what would make it better."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from ripemap_atlas.harvest.picklist import natural_order
from ripemap_atlas.harvest.seasons import Season
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import Doubt, Flight, Hold, PhotoGroup, PhotoShortfalls, RowCoverage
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
}
DOUBTS: dict[Doubt | None, str] = {
    "no_landmark": (
        "No row end or gap in the photos tells one tree from the next. Fly over the row ends, or "
        "pin a tree with `ripemap align --pin`."
    ),
    "untied": (
        "The photos share too little with each other to be placed exactly. Fly again with more "
        "overlap."
    ),
    "height": (
        "The fruit's size does not fit the height in the photos' tags, which counts from the "
        "launch point. Fly with more overlap, so that the ground is measured, or check --fruit-mm."
    ),
    "untracked": (
        "The fruit does not line up from one photo to the next, because of wind, blur or wrong "
        "tags. Fly again in calmer air."
    ),
    "map": (
        "The map does not match the trees that were photographed. Check that it is the right map, "
        "and that its rows and trees are where they stand today."
    ),
    None: "The cause was not recorded. `ripemap align` counts them again, and names it.",
}
"""The cause of each kind of doubt, and its remedy."""


def on_failures(
    waiting: int, flights: Sequence[Flight], failed: Sequence[PhotoGroup]
) -> Iterator[str]:
    """Advise on photos that wait to be derived, and on flights and photos that could not be."""
    if waiting:
        yield (
            f"Not yet in these figures: {counted(waiting, 'photo')}. A running stream will add "
            "them, or else `ripemap align`."
        )
    for flight in flights:
        if flight.alignment_failure:
            yield (
                f"The flight {flight.key.flight} could not be aligned, and is placed by its tags "
                f"alone ({flight.alignment_failure}). `ripemap align` tries again."
            )
    for group in failed[:MOST_LISTED]:
        yield (
            f"Stored, but could not be placed: {_some_photos(group)} ({group.cause}). "
            "`ripemap align` tries again."
        )


def on_recount(flights: int) -> Iterator[str]:
    """Advise on the flights whose figures are still those of an earlier release."""
    if flights:
        yield (
            f"Counted by an earlier Ripemap, with no likely ranges: {counted(flights, 'flight')}. "
            "The next run or stream counts the fruit again, or else `ripemap align`."
        )


def on_photos(found: PhotoShortfalls) -> Iterator[str]:
    """Advise on photos that counted no fruit, or whose tags are in doubt."""
    if found.unaimed:
        yield (
            f"Placed only roughly, and not searched for fruit: {counted(found.unaimed, 'photo')} "
            "without a height, heading, pitch or lens. `ripemap inspect` shows which option "
            "supplies it."
        )
    if found.unscaled:
        yield (
            f"Not searched for fruit: {counted(found.unscaled, 'photo')} taken from no higher than "
            "the launch point, where neither the tags nor the picture showed how big a fruit would "
            "look. Launch level with the trees, or send the photos again with --height."
        )
    if found.too_high:
        yield (
            f"Too high to count fruit: in {counted(found.too_high, 'photo')} a fruit is about "
            f"{found.fruit_px:.0f} px wide. Fly at {math.floor(found.highest_m or 0)} m or lower."
        )
    for group in found.flaws:
        yield f"Not counted, as {group.cause}: {_some_photos(group)}. {REMEDIES[group.cause]}"
    for group in found.notes[:MOST_LISTED]:
        yield f"In {_some_photos(group)}: {group.cause}"


def _some_photos(group: PhotoGroup) -> str:
    return f"{counted(group.photos, 'photo')}, such as {group.example}"


def on_coverage(rows: Sequence[RowCoverage], off_map: int, example: str | None) -> Iterator[str]:
    """Advise on the rows to fly again, and on the `off_map` photos, of which `example` is one."""
    if off_map:
        yield (
            f"Taken away from the map, and counted on no tree: {counted(off_map, 'photo')}, such "
            f"as {example}. If they are of another orchard, send them again with its "
            "--orchard-name and its map."
        )
    trees = sum(row.trees for row in rows)
    if sum(row.not_seen for row in rows) == trees:
        yield (
            "No photo shows a tree of the map. Is it the right map, with longitude before latitude?"
        )
        return
    for state, what in TREE_STATES.items():
        if which := _trees_in_state(rows, state, trees):
            yield f"{what}: {which}."
    for doubt, cause in DOUBTS.items():
        if which := _trees_in_state([row for row in rows if row.doubt == doubt], "in_doubt", trees):
            yield f"In doubt: {which}. {cause}"


def _trees_in_state(rows: Sequence[RowCoverage], state: str, of_trees: int) -> str | None:
    """Say how many trees are in a state and where, as in "5 of 60 trees, in row 2", if any are."""
    chosen = [row for row in rows if getattr(row, state)]
    count = sum(getattr(row, state) for row in chosen)
    return f"{count:,} of {of_trees:,} trees, in {_places(chosen)}" if chosen else None


def _places(rows: Sequence[RowCoverage]) -> str:
    """Name some rows, as in "block A, rows 1, 2, 4"."""
    by_block = defaultdict(list)
    names = dict.fromkeys((row.block, row.row) for row in rows)
    for block, row in sorted(names, key=lambda name: list(map(natural_order, name))):
        by_block[block].append(str(row))
    places = []
    for block, own in by_block.items():
        listed = ", ".join(own) if len(own) <= MOST_LISTED else f"from {own[0]} to {own[-1]}"
        places.append(f"{f'block {block}, ' if block else ''}row{'s' * (len(own) > 1)} {listed}")
    return "; ".join(places[:MOST_LISTED]) + " and more" * (len(places) > MOST_LISTED)


def on_season(season: Season | None, survey: str, day: date | None) -> Iterator[str]:
    """Advise on the photos that were stored last, if their day is not in the current season."""
    if season and day and not season.has(day):
        when = "before" if day < season.first_day else "after"
        yield (
            f"The photos stored last are dated {day}, {when} the {season} season, so the pick list "
            f"leaves them out. `ripemap picklist --survey {survey}` shows them."
        )


def on_varieties(names: Sequence[str], rules: Varieties, green_trees: int) -> Iterator[str]:
    """Advise on the map's varieties whose ripeness colour cannot tell, or that have no rule."""
    if green_trees:
        yield (
            f"Colour cannot tell when green varieties are ready: {green_trees:,} such trees are "
            "counted but unclear."
        )
    unknown = [name for name in names if not rules.knows(name)]
    for is_doubtful, what in (
        (False, "Judged as bicolour, since Ripemap does not know these varieties"),
        (True, "Not judged, since these names leave the colour in doubt"),
    ):
        if own := [name for name in unknown if (rules.rule(name).ripe_at is None) == is_doubtful]:
            listed = ", ".join(own[:MOST_VARIETIES_LISTED])
            yield f"{what}: {listed}. Give their colours with --varieties."


def on_holds(holds: Sequence[Hold]) -> Iterator[str]:
    """Name each block that is held back, with the reason."""
    for hold in holds:
        place = f"Block {hold.block}" if hold.block else "The orchard"
        yield f"{place} is held back: {hold.reason}{f', as of {hold.day}' if hold.day else ''}."
