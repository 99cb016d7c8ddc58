"""The rule, for each variety, by which a tree looks ready."""

import re
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pydantic import Field, ValidationError

from ripemap_schemas.errors import RipemapError, first_problem
from ripemap_schemas.photo import Record
from ripemap_schemas.tables import read_table

BUILT_IN_FILE = Path(__file__).with_name("varieties.csv")
DEFAULT_COLOUR = "bicolour"
NUMBERS = ("ripe_at", "ready_share", "nearly_share", "min_starch", "max_firmness_kg")
COLUMNS = {
    "variety": ("variety", "cultivar", "name"),
    "colour": ("colour", "color", "profile"),
    **{column: (column.replace("_", ""),) for column in NUMBERS},
}


class Rule(Record):
    colour: Literal["red", "bicolour", "yellow", "green"]
    ripe_at: float | None = Field(default=None, gt=0, lt=1, description="None: colour cannot tell")
    ready_share: float = Field(default=0.6, gt=0, le=1)
    nearly_share: float = Field(default=0.3, ge=0, le=1)
    min_starch: float | None = Field(default=None, ge=0, le=10)
    max_firmness_kg: float | None = Field(default=None, gt=0, le=20)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold()).replace("color", "colour")


class Varieties(Record):
    rules: dict[str, Rule]

    def knows(self, variety: str) -> bool:
        return _key(variety) in self.rules

    def rule(self, variety: str | None) -> Rule:
        return self.rules.get(_key(variety or ""), self.rules[DEFAULT_COLOUR])


def read_varieties(path: Path | None = None) -> Varieties:
    """The built-in table, with the rows of `path` over it.

    An empty cell takes its colour's value.
    """
    rows: dict[str, tuple[str, dict]] = {}
    for file in filter(None, (BUILT_IN_FILE, path)):
        table = read_table(file, COLUMNS, ("variety", "colour"))
        numbers = {column: table.numbers(column) for column in NUMBERS}
        for n, (name, colour) in enumerate(
            zip(table.cells["variety"], table.cells["colour"], strict=True)
        ):
            if not _key(name):
                raise RipemapError(f"{file}, line {table.lines[n]}: names no variety")
            given = {
                column: values[n] for column, values in numbers.items() if values[n] is not None
            }
            earlier = rows.get(_key(name), ("", {}))[1]
            rows[_key(name)] = (
                f"{file}, line {table.lines[n]}",
                {**earlier, **given, "colour": _key(colour)},
            )
    rules = {}
    for name, (place, values) in rows.items():
        try:
            rules[name] = Rule(**{**rows.get(values["colour"], ("", {}))[1], **values})
        except ValidationError as error:
            raise RipemapError(f"{place}: {first_problem(error)}") from error
    return Varieties(rules=rules)
