"""What the grower should know about the latest survey, and what would make it better."""

import math

from ripemap_atlas.picklist import grouped
from ripemap_atlas.status import COLOUR_CANNOT_TELL
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.surveys import Tree, load_varieties, survey_names, surveyed_trees

PHOTOS_OF_SURVEY = "photos.orchard = ?1 AND photos.survey = ?2"
MOST_LISTED = 6
IN_DOUBT = "In doubt until you fly over the row ends, or pin a tree with `ripemap align --pin`"
REMEDIES = {
    "blurred": "Fly slower, use a faster shutter, and check the focus.",
    "too dark": "Fly in more light, or raise the exposure.",
    "too bright": "Lower the exposure.",
    "false colour": "Fruit is judged by its colour, so send the ordinary photos.",
    "thermal": "Fruit is judged by its colour, so send the ordinary photos.",
    "spherical": "Send the single photos in place of the panorama.",
}


def advice(atlas: Store) -> list[str]:
    orchards = [row[0] for row in atlas.rows("SELECT DISTINCT orchard FROM flights ORDER BY 1")]
    lines = []
    for orchard in orchards:
        survey = survey_names(atlas, orchard)[-1]
        own = _photo_advice(atlas, orchard, survey) + _coverage_advice(atlas, orchard, survey)
        lines += [
            f"{orchard}: {line}" if len(orchards) > 1 else line
            for line in own + _tree_advice(atlas, orchard)
        ]
    return lines


def _photo_advice(atlas: Store, orchard: str, survey: str) -> list[str]:
    lines = []
    if unaimed := atlas.value(
        f"""SELECT count(*) FROM photos WHERE {PHOTOS_OF_SURVEY} AND (yaw IS NULL OR pitch IS NULL
        OR coalesce(height_m, 0) <= 0 OR focal_px IS NULL)""",
        *(orchard, survey),
    ):
        lines.append(
            f"Placed only roughly, and not searched for fruit: {_photos(unaimed)} without a "
            "height, heading, pitch or lens. `ripemap inspect` shows which option supplies it."
        )
    ((coarse, width_px, highest_m),) = atlas.rows(
        f"""SELECT count(DISTINCT photo), avg(fruit_px), min(highest_m)
        FROM photos JOIN findings ON photo = photos.fid
        WHERE {PHOTOS_OF_SURVEY} AND fruit IS NULL AND flaw IS NULL AND fruit_px IS NOT NULL""",
        *(orchard, survey),
    )
    if coarse:
        lines.append(
            f"Too high to count fruit: in {_photos(coarse)} a fruit is about {width_px:.0f} px "
            f"wide. Fly at {math.floor(highest_m)} m or lower."
        )
    for flaw, count, example in atlas.rows(
        f"""SELECT flaw, count(DISTINCT photo), min(name) FROM photos JOIN findings ON photo = fid
        WHERE {PHOTOS_OF_SURVEY} AND flaw IS NOT NULL GROUP BY flaw ORDER BY flaw""",
        *(orchard, survey),
    ):
        lines.append(
            f"Not counted, as {flaw}: {_photos(count)}, such as {example}. {REMEDIES[flaw]}"
        )
    return lines


def _coverage_advice(atlas: Store, orchard: str, survey: str) -> list[str]:
    if not atlas.value("SELECT 1 FROM trees WHERE orchard = ? LIMIT 1", orchard):
        return []
    trees = surveyed_trees(atlas, orchard, survey)
    if all(tree["status"] == "not_seen" for tree in trees):
        return [
            "No photo shows a tree of the map. Is it the right map, with longitude before latitude?"
        ]
    lines = []
    for what, chosen in (
        ("Fly again, as not covered", [t for t in trees if t["status"] == "not_seen"]),
        (
            "Fly again, as seen but not counted",
            [t for t in trees if t["survey"] and t["fruit"] is None],
        ),
        ("Counted from one side only", [t for t in trees if t["sides"] == 1]),
        (IN_DOUBT, [t for t in trees if t["sure_of"] in ("row", "block")]),
    ):
        if chosen:
            lines.append(f"{what}: {len(chosen):,} of {len(trees):,} trees, in {_places(chosen)}.")
    return lines


def _places(trees: list[Tree]) -> str:
    """Such as "block A, rows 1 to 4"."""
    places = []
    for block, own in grouped(trees, "block"):
        rows = [str(row) for row, _ in grouped(own, "row")]
        listed = ", ".join(rows) if len(rows) <= MOST_LISTED else f"from {rows[0]} to {rows[-1]}"
        places.append(f"{f'block {block}, ' if block else ''}row{'s' * (len(rows) > 1)} {listed}")
    return "; ".join(places[:MOST_LISTED]) + " and more" * (len(places) > MOST_LISTED)


def _tree_advice(atlas: Store, orchard: str) -> list[str]:
    lines = []
    count = "SELECT count(*) FROM trees WHERE orchard = ?"
    if green := atlas.value(f"{count} AND note = ?", orchard, COLOUR_CANNOT_TELL):
        lines.append(
            f"Colour cannot tell when green varieties are ready: {green:,} such trees are "
            "counted but unclear."
        )
    varieties = load_varieties(atlas, orchard)
    named = atlas.rows(
        "SELECT DISTINCT variety FROM trees WHERE orchard = ? AND variety IS NOT NULL", orchard
    )
    if unknown := sorted(row[0] for row in named if not varieties.knows(row[0])):
        lines.append(
            f"Judged as bicolour, for want of a row in --varieties: {', '.join(unknown[:10])}."
        )
    for block, reason in atlas.rows(
        "SELECT block, reason FROM holds WHERE orchard = ? ORDER BY 1 NULLS FIRST", orchard
    ):
        lines.append(f"{f'Block {block}' if block else 'The orchard'} is held back: {reason}.")
    return lines


def _photos(count: int) -> str:
    return f"{count:,} photo{'s' * (count != 1)}"
