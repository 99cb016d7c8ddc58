"""Commands that plan the harvest."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import counted, say, say_csv, say_json, say_table, warn
from ripemap_schemas.errors import RipemapError

if TYPE_CHECKING:
    from ripemap_atlas.calibration import BlockCrop
    from ripemap_atlas.store.surveys import Tree

Csv = Annotated[bool, Option("--csv", help="Print CSV.")]
WhichSurvey = Annotated[str | None, Option(help="By default, each tree as last seen.")]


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
    from ripemap_atlas.picklist import Run, pick_list
    from ripemap_atlas.store import surveys

    with atlas.open() as store, store.reading():
        orchard = surveys.choose_orchard(store, orchard_name)
        trees = surveys.surveyed_trees(store, orchard, survey)
        rules = surveys.load_varieties(store, orchard)
    trees = [tree for tree in trees if block in (None, tree["block"])]
    if not trees:
        raise RipemapError(f"{atlas}: the map has no block {block!r}")
    runs = pick_list(
        [tree for tree in trees if not tree["picked"]],
        rules,
        ("ready", "nearly") if nearly else ("ready",),
    )
    if as_json:
        say_json(*(run._asdict() for run in runs))
    elif as_csv:
        say_csv(Run._fields, runs)
    elif runs:
        ready = sum(run.trees for run in runs if run.status == "ready")
        say(f"{ready:,} of {counted(len(trees), 'tree')} look ready, by the colour of their fruit.")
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
        say("No tree looks ready.")
    for name, reason in dict.fromkeys((t["block"], t["held"]) for t in trees if t["held"]):
        warn(f"Left out: {f'block {name}' if name else 'the orchard'}, whose {reason}.")
    if picked := {(tree["block"], tree["row"]) for tree in trees if tree["picked"]}:
        warn(f"Left out: {counted(len(picked), 'row')} marked as picked.")
    if unknown := sum(tree["status"] in ("unclear", "not_seen") for tree in trees):
        warn(f"Unclear or not seen: {counted(unknown, 'tree')}. `ripemap status` says why.")


def varieties() -> None:
    """Print the built-in variety rules as CSV, to edit and give to --varieties."""
    from ripemap_atlas.varieties import BUILT_IN_FILE

    say(*BUILT_IN_FILE.read_text().splitlines())


def calibrate(
    atlas: opt.Atlas,
    counts: Annotated[
        Path | None, typer.Argument(help="The filled-in sheet, as CSV or xlsx.")
    ] = None,
    trees_per_block: Annotated[int, Option(min=3, help="How many trees to suggest.")] = 20,
    bin_kg: Annotated[float, Option(min=1, max=5000, help="The fruit in one bin.")] = 400,
    survey: WhichSurvey = None,
    orchard_name: opt.OrchardName = None,
    as_csv: Csv = False,
    as_json: opt.Json = False,
) -> None:
    """Print a sheet of trees to count or, given the counts, each block's crop."""
    from ripemap_atlas.calibration import block_crops, hold_reasons, suggest_trees
    from ripemap_atlas.field_counts import read_samples
    from ripemap_atlas.store import surveys
    from ripemap_atlas.store.trees import show_latest

    with atlas.open() as store:
        orchard = surveys.choose_orchard(store, orchard_name)
        trees = surveys.surveyed_trees(store, orchard, survey)
        if counts is None:
            _say_sheet(suggest_trees(trees, trees_per_block), as_json)
            return
        samples = read_samples(counts, trees)
        with store.writing():
            surveys.save_holds(
                store, orchard, hold_reasons(samples, surveys.load_varieties(store, orchard))
            )
            show_latest(store, orchard)
        trees = surveys.surveyed_trees(store, orchard, survey)
    if unused := [
        s.tree["tree_id"] for s in samples if s.counted is not None and s.tree["sure_of"] != "tree"
    ]:
        warn(f"Not used, as the drones have no sure count of them: trees {', '.join(unused)}.")
    _say_crops(block_crops(trees, samples, bin_kg), as_csv, as_json)


def _say_sheet(trees: "list[Tree]", as_json: bool) -> None:
    if not trees:
        raise RipemapError("no tree has a sure fruit count yet; `ripemap status` says why")
    place = ("tree_id", "block", "row", "position")
    if as_json:
        say_json(*({column: tree[column] for column in place} for tree in trees))
        return
    blank = ("count", "weight_g", "starch", "firmness_kg")
    say_csv(
        place + blank,
        ([*(tree[column] for column in place), *[None] * len(blank)] for tree in trees),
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
        warn("A crop needs counts of at least 3 trees, and a block that the drones have seen.")
    elif any(crop.tonnes is None for crop in crops):
        warn("For tonnes and bins, fill in weight_g: the mean weight of one fruit.")
