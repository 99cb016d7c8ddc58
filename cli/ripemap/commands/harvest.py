"""Commands that plan the harvest."""

from datetime import date, datetime
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import counted, say, say_csv, say_json, say_table, warn
from ripemap_common.errors import RipemapError

if TYPE_CHECKING:
    from ripemap_atlas.harvest.calibration import BlockCrop
    from ripemap_atlas.harvest.count_checks import LeftOut
    from ripemap_atlas.records import Tree

Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
WhichSurvey = Annotated[str | None, Option(help="By default, each tree as last seen this season.")]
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
    from ripemap_atlas.derive.advice import season_notice
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.derive.orchards import load_varieties
    from ripemap_atlas.harvest.picklist import block_name, held_blocks, pick_list, title_of
    from ripemap_atlas.store import pending, surveys

    with open_atlas(atlas) as store, store.reading():
        orchard = surveys.choose_orchard(store, orchard_name)
        trees = surveys.surveyed_trees(store, orchard, survey)
        rules, waiting = load_varieties(store, orchard), pending.waiting_count(store, orchard)
        notice = None if survey else season_notice(store, orchard, date.today())
    trees = [tree for tree in trees if block in (None, tree.block)]
    if not trees:
        raise RipemapError(f"{atlas}: the map has no block {block!r}")
    statuses = ("ready", "nearly") if nearly else ("ready",)
    runs = [run for run in pick_list(trees, rules, statuses) if not run.picked]
    picked = sum(tree.status == "picked" for tree in trees)
    values = list(map(attrgetter(*RUN_KEYS), runs))
    if as_json:
        say_json(*(dict(zip(RUN_KEYS, row, strict=True)) for row in values))
    elif as_csv:
        say_csv(RUN_KEYS, values)
    elif runs:
        say(title_of(runs, len(trees)))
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
        say("No tree that looks ready is left to pick." if picked else "No tree looks ready.")
    for name, reason in held_blocks(trees).items():
        warn(f"Left out: {block_name(name)}, whose {reason}.")
    if picked:
        warn(f"Left out: {counted(picked, 'tree')} marked as picked.")
    if unknown := sum(tree.status in ("unclear", "not_seen") for tree in trees):
        warn(f"Unclear or not seen: {counted(unknown, 'tree')}. `ripemap status` says why.")
    if waiting:
        warn(f"Not yet in this list: {counted(waiting, 'photo')}. `ripemap status` says more.")
    if notice:
        warn(notice)


def varieties() -> None:
    """Print the built-in variety rules as CSV, to edit and give to --varieties."""
    from ripemap_atlas.orchard.varieties import BUILT_IN_FILE

    say(*BUILT_IN_FILE.read_text().splitlines())


def calibrate(
    atlas: opt.Atlas,
    counts: Annotated[
        Path | None, typer.Argument(help="The filled-in sheet, as CSV or xlsx.")
    ] = None,
    trees_per_block: Annotated[int, Option(min=3, help="How many trees to suggest.")] = 20,
    bin_kg: Annotated[float, Option(min=1, max=5000, help="The fruit in one bin.")] = 400,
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
    """Print a sheet of trees to count or, given the counts, each block's crop."""
    from ripemap_atlas.derive import field_records
    from ripemap_atlas.derive.crops import estimate_crops
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.harvest.calibration import suggest_trees
    from ripemap_atlas.harvest.sample_sheet import read_samples
    from ripemap_atlas.store import surveys

    with open_atlas(atlas) as store:
        orchard = surveys.choose_orchard(store, orchard_name)
        trees = surveys.surveyed_trees(store, orchard, survey)
        if forget:
            if not (count := field_records.forget_day(store, orchard, forget.date())):
                raise RipemapError(f"{atlas}: has no counts or readings of {forget.date()}")
            warn(f"Deleted the counts and readings of {counted(count, 'tree')}.")
            if counts is None:
                return
        if counts is None:
            if day or confirm:
                raise RipemapError("--date and --confirm go with a filled-in sheet")
            _say_sheet(suggest_trees(trees, trees_per_block), as_json)
            return
        tree_ids = [tree.tree_id for tree in trees]
        samples = read_samples(counts, tree_ids, day.date() if day else None, confirm or ())
        try:
            notices = field_records.record_sheet(store, orchard, survey, samples)
        except field_records.SheetError as error:
            raise RipemapError(f"{counts}: {error}") from error
        crops = estimate_crops(store, orchard, survey, bin_kg)
    for notice in notices:
        warn(f"{counts}: {notice}")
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
    if not trees:
        raise RipemapError("no tree has a sure fruit count yet; `ripemap status` says why")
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
    def spread(crop: "BlockCrop", name: str, style: str) -> str | None:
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
                (*crop[:4], *(spread(crop, *style) for style in styles.items()), crop.held)
                for crop in crops
            ),
        )
    if any(crop.fruit is None for crop in crops):
        warn("A crop needs this season's counts of at least 3 trees, and a block that was seen.")
    elif any(crop.tonnes is None for crop in crops):
        warn("For tonnes and bins, fill in weight_g: the mean weight of one fruit.")
