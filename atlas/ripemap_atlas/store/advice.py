"""What the grower should know about the latest survey, and what would make it better."""

import math

from ripemap_atlas.status import COLOUR_CANNOT_TELL
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_atlas.store.surveys import load_varieties, survey_names

PHOTOS_OF_SURVEY = "photos.orchard = ?1 AND photos.survey = ?2"


def advice(atlas: GeoPackage) -> list[str]:
    orchards = [row[0] for row in atlas.rows("SELECT DISTINCT orchard FROM flights ORDER BY 1")]
    return [
        f"{orchard}: {line}" if len(orchards) > 1 else line
        for orchard in orchards
        for line in _photo_advice(atlas, orchard, survey_names(atlas, orchard)[-1])
        + _tree_advice(atlas, orchard)
    ]


def _photo_advice(atlas: GeoPackage, orchard: str, survey: str) -> list[str]:
    lines = []
    if unaimed := atlas.value(
        f"""SELECT count(*) FROM photos WHERE {PHOTOS_OF_SURVEY} AND (yaw IS NULL OR pitch IS NULL
        OR coalesce(height_m, 0) <= 0 OR json_extract(tags, '$.lens') IS NULL)""",
        *(orchard, survey),
    ):
        lines.append(
            f"Placed only roughly, and not searched for fruit: {_photos(unaimed)} without a "
            "height, "
            "heading, pitch or lens. `ripemap inspect` shows which option supplies it."
        )
    ((coarse, width_px, highest_m),) = atlas.rows(
        f"""SELECT count(DISTINCT photo), avg(fruit_px), min(highest_m)
        FROM photos JOIN findings ON photo = photos.fid
        WHERE {PHOTOS_OF_SURVEY} AND fruit IS NULL AND fruit_px IS NOT NULL""",
        *(orchard, survey),
    )
    if coarse:
        lines.append(
            f"Too high to count fruit: in {_photos(coarse)} a fruit is about {width_px:.0f} px "
            "wide. "
            f"Fly at {math.floor(highest_m)} m or lower."
        )
    return lines


def _tree_advice(atlas: GeoPackage, orchard: str) -> list[str]:
    lines = []
    count = "SELECT count(*) FROM trees WHERE orchard = ?"
    if green := atlas.value(f"{count} AND note = ?", orchard, COLOUR_CANNOT_TELL):
        lines.append(
            f"Colour cannot tell when green varieties are ready: {green:,} such trees are "
            "counted but unclear."
        )
    varieties = load_varieties(atlas, orchard)
    named = atlas.rows(
        "SELECT DISTINCT variety FROM trees WHERE orchard = ? AND variety NOT NULL", orchard
    )
    if unknown := sorted(row[0] for row in named if not varieties.knows(row[0])):
        lines.append(
            f"Judged as bicolour, for want of a row in --varieties: {', '.join(unknown[:10])}."
        )
    for block, reason in atlas.rows(
        "SELECT block, reason FROM holds WHERE orchard = ? ORDER BY 1", orchard
    ):
        lines.append(f"{f'Block {block}' if block else 'The orchard'} is held back: {reason}.")
    return lines


def _photos(count: int) -> str:
    return f"{count:,} photo{'s' * (count != 1)}"
