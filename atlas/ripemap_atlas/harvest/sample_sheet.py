"""Read the sheet of what a grower counted and measured on a few trees."""

import warnings
from collections.abc import Collection, Sequence
from datetime import date
from itertools import accumulate
from pathlib import Path

from ripemap_atlas.records import Sample
from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table, read_table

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
    "starch": (
        "starch",
        "starchindex",
        "spi",
        "starch110",
        "starchindex110",
        "starchscore",
        "iodine",
    ),
    "firmness_kg": ("firmnesskg", "firmness", "firmnesskgf", "firmnesskgcm2"),
    "firmness_lb": ("firmnesslb", "firmnesslbs", "firmnesslbf"),
    "date": (
        "date",
        "day",
        "countedon",
        "datecounted",
        "countdate",
        "sampledate",
        "sampledon",
        "datesampled",
        "testdate",
        "datetested",
        "testedon",
        "measuredon",
        "datemeasured",
    ),
    "confirmed": ("confirmed", "confirm"),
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
DESCRIPTIVE = ("block", "row", "position", "variety", "note", "notes", "comment", "comments")
KG_PER_LB = 0.45359237
YES, NO = ("yes", "y", "x", "1", "true", "ok"), ("", "no", "n", "0", "false", "-")


def read_samples(
    path: Path, tree_ids: Sequence[str], day: date | None = None, confirm: Collection[str] = ()
) -> list[Sample]:
    """Read a sample from each line that has a value.

    `day` is for the lines without a date, and `confirm` names trees whose values are right.
    """
    table = read_table(path, COLUMNS, ["tree_id"])
    if unused := [name for name in table.unused if name.casefold() not in DESCRIPTIVE]:
        warnings.warn(
            f"{path}: these columns are not used: {', '.join(map(repr, unused))}. Ripemap reads "
            f"{', '.join(COLUMNS)}.",
            stacklevel=1,
        )
    numbers = [_plausible(table, column) for column in PLAUSIBLE]
    days = [own or day for own in accumulate(table.dates("date"), _own_or_above)]
    finder = _TreeFinder(tree_ids)
    confirmed_ids = {finder.find(typed, "--confirm") for typed in confirm}
    samples, counted = [], set()
    for line, typed, own_day, confirmed, *values in zip(
        table.lines, table.cells["tree_id"], days, _confirmed(table), *numbers, strict=True
    ):
        count, grams, kilos, starch, firmness, pounds = values
        tree_id = finder.find(typed, f"{path}, line {line}")
        if count is not None:
            if (tree_id, own_day) in counted:
                raise RipemapError(f"{path}, line {line}: tree {typed!r} is counted twice")
            counted.add((tree_id, own_day))
        if any(value is not None for value in values):
            grams = grams or (kilos and kilos * 1000)
            firmness = firmness or (pounds and pounds * KG_PER_LB)
            confirmed = confirmed or tree_id in confirmed_ids
            samples.append(Sample(tree_id, own_day, count, grams, starch, firmness, confirmed))
    if not samples:
        raise RipemapError(f"{path}: has no values under count, weight_g, starch or firmness_kg")
    if strangers := confirmed_ids - {sample.tree_id for sample in samples}:
        raise RipemapError(f"{path}: has no values of tree {min(strangers)!r} to confirm")
    return samples


class _TreeFinder:
    """Finds the tree that a typed id means, though a spreadsheet may have dropped its zeros."""

    def __init__(self, tree_ids: Sequence[str]) -> None:
        self._known = set(tree_ids)
        self._unpadded: dict[str, list[str]] = {}
        for tree_id in tree_ids:
            self._unpadded.setdefault(tree_id.lstrip("0").casefold(), []).append(tree_id)

    def find(self, typed: str, place: str) -> str:
        """Give the map's id, or raise an error that starts with `place`."""
        typed = typed.removeprefix("'")
        if typed in self._known:
            return typed
        found = self._unpadded.get(typed.lstrip("0").casefold(), []) if typed else []
        if not found:
            raise RipemapError(f"{place}: the map has no tree {typed!r}")
        if len(found) > 1:
            raise RipemapError(f"{place}: {typed!r} could be tree {' or '.join(found)}")
        return found[0]


def _own_or_above(above: date | None, own: date | None) -> date | None:
    """Fill a date down, since people often write it only on the first line of a day's work."""
    return own or above


def _confirmed(table: Table) -> list[bool]:
    texts = [text.casefold() for text in table.cells.get("confirmed", [""] * len(table.lines))]
    for line, text in zip(table.lines, texts, strict=True):
        if text not in YES + NO:
            raise RipemapError(f"{table.path}, line {line}: confirmed is {text!r}; write yes or no")
    return [text in YES for text in texts]


def _plausible(table: Table, column: str) -> list[float | None]:
    low, high, meaning = PLAUSIBLE[column]
    numbers = table.numbers(column, grouped=column == "count")
    for line, number in zip(table.lines, numbers, strict=True):
        if number is not None and not low <= number <= high:
            raise RipemapError(
                f"{table.path}, line {line}: {column} is {number:g}; expected {meaning}"
            )
    return numbers
