"""What a grower counted and measured on a few trees."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ripemap_atlas.store.surveys import Tree
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.tables import Table, read_table

COLUMNS = {
    "tree_id": ("treeid", "tree", "id", "treeno", "treenumber"),
    "count": ("count", "fruitcount", "counted", "fruit", "fruits", "apples", "pears"),
    "weight_g": (
        "weightg",
        "fruitweightg",
        "fruitweight",
        "weight",
        "grams",
        "meanweightg",
        "meanweight",
    ),
    "weight_kg": ("weightkg", "fruitweightkg"),
    "starch": ("starch", "starchindex", "spi"),
    "firmness_kg": ("firmnesskg", "firmness", "firmnesskgf", "firmnesskgcm2"),
    "firmness_lb": ("firmnesslb", "firmnesslbs", "firmnesslbf"),
}
# Outside these, the unit is not the one that the column's name promises.
PLAUSIBLE = {
    "count": (0, 50_000, "the fruit on the whole tree"),
    "weight_g": (2, 2000, "one fruit's weight in grams"),
    "weight_kg": (0.002, 2, "one fruit's weight in kilograms"),
    "starch": (0, 10, "a starch index from 1 to 10"),
    "firmness_kg": (0.2, 13, "kilograms; name the column firmness_lb for pounds"),
    "firmness_lb": (0.5, 30, "pounds"),
}
KG_PER_LB = 0.45359237


class Sample(NamedTuple):
    tree: Tree
    counted: float | None
    weight_g: float | None
    starch: float | None
    firmness_kg: float | None


def read_samples(path: Path, trees: Sequence[Tree]) -> list[Sample]:
    table = read_table(path, COLUMNS, ["tree_id"])
    numbers = [_plausible(table, column) for column in PLAUSIBLE]
    by_id = {tree["tree_id"]: tree for tree in trees}
    # A spreadsheet may have dropped an id's leading zeros.
    unpadded: dict[str, list[Tree]] = {}
    for tree in trees:
        unpadded.setdefault(tree["tree_id"].lstrip("0").casefold(), []).append(tree)
    samples, counted = [], set()
    for line, tree_id, *values in zip(table.lines, table.cells["tree_id"], *numbers, strict=True):
        count, grams, kilos, starch, firmness, pounds = values
        tree_id = tree_id.removeprefix("'")
        found = (
            [by_id[tree_id]]
            if tree_id in by_id
            else unpadded.get(tree_id.lstrip("0").casefold(), [])
        )
        if len(found) != 1 or not tree_id:
            raise RipemapError(f"{path}, line {line}: the map has no tree {tree_id!r}")
        if count is not None and found[0]["tree_id"] in counted:
            raise RipemapError(f"{path}, line {line}: tree {tree_id!r} is counted twice")
        counted |= {found[0]["tree_id"]} if count is not None else set()
        if any(value is not None for value in values):
            weight = grams or (kilos and kilos * 1000)
            samples.append(
                Sample(found[0], count, weight, starch, firmness or (pounds and pounds * KG_PER_LB))
            )
    if not samples:
        raise RipemapError(f"{path}: has no values under count, weight_g, starch or firmness_kg")
    return samples


def _plausible(table: Table, column: str) -> list[float | None]:
    low, high, meaning = PLAUSIBLE[column]
    numbers = table.numbers(column, grouped=column == "count")
    for line, number in zip(table.lines, numbers, strict=True):
        if number is not None and not low <= number <= high:
            raise RipemapError(
                f"{table.path}, line {line}: {column} is {number:g}; expected {meaning}"
            )
    return numbers
