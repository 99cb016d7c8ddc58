"""The commands that plan the harvest."""

from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import say, say_csv, say_json, say_table, warn
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted

if TYPE_CHECKING:
    from ripemap_atlas.harvest.calibration import BlockCrop
    from ripemap_atlas.harvest.count_checks import LeftOut
    from ripemap_atlas.records import Tree

Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
WhichSurvey = Annotated[
    str | None, Option(help="One survey; by default each tree as last seen this season.")
]
RUN_KEYS = (
    "block",
    "row",
    "where",
    "first_tree",
    "last_tree",
    "trees",
    "variety",
    "status",
    "fruit",
    "ripe_share",
    "sure_of",
)


def picklist(
    atlas: opt.Atlas,
    nearly: Annotated[bool, Option("--nearly", help="List nearly ready trees too.")] = False,
    block: Annotated[str | None, Option(help="Only this block.")] = None,
    survey: WhichSurvey = None,
    orchard_name: opt.OrchardName = None,
    as_csv: Csv = False,
    as_json: opt.Json = False,
) -> None:
    """List the trees that look ready, as a crew would walk them."""
    from ripemap_app.picking import read_pick_list

    title, runs, notices = read_pick_list(atlas, orchard_name, survey, block, nearly)
    values = list(map(attrgetter(*RUN_KEYS), runs))
    if as_json:
        say_json(*(dict(zip(RUN_KEYS, row, strict=True)) for row in values))
    elif as_csv:
        say_csv(RUN_KEYS, values)
    elif runs:
        say(title)
        say_table(
            ("Block", "Where", "Trees", "Variety", "Fruit seen", "Ripe", "Status"),
            (
                (
                    r.block,
                    r.where,
                    r.trees,
                    r.variety,
                    f"{r.fruit:,}",
                    f"{r.ripe_share:.0%}",
                    r.status,
                )
                for r in runs
            ),
        )
    else:
        say(title)
    for notice in notices:
        warn(notice)


def varieties() -> None:
    """Print the built-in ripeness rules, to make your own.

    They are CSV. Edit a copy, and give it to --varieties.
    """
    from ripemap_atlas.orchard.varieties import BUILT_IN_FILE

    say(*BUILT_IN_FILE.read_text().splitlines())


def calibrate(
    atlas: opt.Atlas,
    counts: Annotated[
        Path | None, typer.Argument(help="The filled-in sheet, as CSV or xlsx.")
    ] = None,
    trees_per_block: Annotated[int, Option(min=3, help="How many trees to suggest.")] = 20,
    bin_kg: Annotated[
        float, Option(min=1, max=5000, help="The kilograms of fruit in one bin.")
    ] = 400,
    day: Annotated[
        datetime | None,
        Option("--date", formats=["%Y-%m-%d"], help="When the lines without a date were counted."),
    ] = None,
    confirm: Annotated[
        list[str] | None, Option(help="A tree whose odd count is right. May be repeated.")
    ] = None,
    forget: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], help="Delete the counts and readings of this day."),
    ] = None,
    survey: WhichSurvey = None,
    orchard_name: opt.OrchardName = None,
    as_csv: Csv = False,
    as_json: opt.Json = False,
) -> None:
    """Estimate each block's crop, from a few trees that you count.

    Without a sheet, it prints one with the trees to count. Fill that in, and give it back.
    """
    from ripemap_app.calibrating import open_calibration

    with open_calibration(atlas, orchard_name, survey) as calibration:
        if forget:
            count = calibration.forget_day(forget.date())
            warn(f"Deleted the counts and readings of {counted(count, 'tree')}.")
            if counts is None:
                return
        if counts is None:
            if day or confirm:
                raise RipemapError("--date and --confirm go with a filled-in sheet")
            _say_sheet(calibration.trees_to_count(trees_per_block), as_json)
            return
        crops = calibration.record_sheet(counts, day.date() if day else None, confirm or (), bin_kg)
    _warn_of_left_out(crops.left_out)
    _say_crops(crops.blocks, as_csv, as_json)


def _warn_of_left_out(left_out: "list[LeftOut]") -> None:
    by_reason: dict[str, list[str]] = {}
    for each in left_out:
        by_reason.setdefault(each.reason, []).append(each.tree_id)
    for reason, ids in by_reason.items():
        warn(f"Not used, as {reason}: tree{'s' * (len(ids) > 1)} {', '.join(ids)}.")
    if any(each.can_confirm for each in left_out):
        warn(
            "Correct the sheet or, if it is right, write yes under confirmed or add --confirm TREE."
        )


def _say_sheet(trees: "list[Tree]", as_json: bool) -> None:
    place = ("tree_id", "block", "row", "position")
    if as_json:
        say_json(*({column: getattr(tree, column) for column in place} for tree in trees))
        return
    blank = ("count", "weight_g", "starch", "firmness_kg", "date", "confirmed")
    say_csv(
        place + blank,
        ([*(getattr(tree, column) for column in place), *[None] * len(blank)] for tree in trees),
    )
    warn("Save this sheet, count all the fruit on these trees, and give the file to `calibrate`.")


def _say_crops(crops: "list[BlockCrop]", as_csv: bool, as_json: bool) -> None:
    def with_interval(crop: "BlockCrop", name: str, style: str) -> str | None:
        value, low, high = (getattr(crop, name + end) for end in ("", "_low", "_high"))
        return None if value is None else f"{value:{style}} ({low:{style}} to {high:{style}})"

    if as_json:
        say_json(*(crop._asdict() for crop in crops))
    elif as_csv:
        say_csv(crops[0]._fields, crops)
    else:
        styles = {"fruit": ",", "tonnes": ",.2f", "bins": ",.1f"}
        say_table(
            (
                "Block",
                "Trees",
                "Seen",
                "Counted",
                "Fruit (95% interval)",
                "Tonnes",
                "Bins",
                "Held back",
            ),
            (
                (*crop[:4], *(with_interval(crop, *style) for style in styles.items()), crop.held)
                for crop in crops
            ),
        )
    if any(crop.fruit is None for crop in crops):
        warn("A crop needs this season's counts of at least 3 trees, and a block that was seen.")
    elif any(crop.tonnes is None for crop in crops):
        warn("For tonnes and bins, fill in weight_g: the mean weight of one fruit.")
