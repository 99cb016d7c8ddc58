"""The rule, for each variety, by which a tree looks ready."""

import re
from functools import cache, cached_property
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pydantic import Field, ValidationError

from ripemap_atlas.orchard.variety_names import Mention, mentions, words_of
from ripemap_common.errors import RipemapError, first_problem
from ripemap_common.sheets.tables import read_table
from ripemap_schemas.photo import Record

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


@cache
def _built_in() -> dict[str, tuple[str, str]]:
    """Each built-in variety's spelling and colour, under its words run together."""
    cells = read_table(BUILT_IN_FILE, COLUMNS, ("variety", "colour")).cells
    rows = zip(cells["variety"], cells["colour"], strict=True)
    return {"".join(words_of(name)): (name, colour) for name, colour in rows}


class Varieties(Record):
    rules: dict[str, Rule]

    def knows(self, variety: str) -> bool:
        """Whether the name is a variety with a rule, or holds one beyond doubt."""
        return self._look_up(variety)[1]

    def exact_rule(self, name: str) -> Rule | None:
        """The rule of the variety that the whole name is, with no other word in it."""
        return self.rules.get(_key(name)) or self._by_words.get("".join(words_of(name)))

    def rule(self, variety: str | None) -> Rule:
        """The rule of the variety that the name is or holds, or else the bicolour one.

        A doubtful name, such as "Gala / Granny Smith", gets a rule by which colour cannot tell.
        """
        return self._look_up(variety or "")[0]

    def named_in(self, name: str) -> str | None:
        """The variety that the name of a block, row or tree holds, if any.

        A doubtful name is returned whole, so that `rule` finds it doubtful too.
        """
        found = mentions(name, self._colours)
        if not found:
            return None
        if self._agreed_rule(found) is None:
            return name
        spellings = (_built_in().get(each.key, [each.text])[0] for each in found)
        return " / ".join(dict.fromkeys(spellings))

    def _look_up(self, name: str) -> tuple[Rule, bool]:
        """The name's rule, and whether it is known. Each tree asks, so answers are kept."""
        if name not in self._answers:
            rule = self.exact_rule(name)
            found = [] if rule else mentions(name, self._colours)
            rule = rule or self._agreed_rule(found)
            fallback = self.rules[DEFAULT_COLOUR]
            if found:
                fallback = fallback.model_copy(update={"ripe_at": None})
            self._answers[name] = (rule or fallback, rule is not None)
        return self._answers[name]

    def _agreed_rule(self, found: list[Mention]) -> Rule | None:
        rules = [self._by_words[each.key] for each in found]
        sure = found and all(each.is_sure for each in found)
        return rules[0] if sure and rules.count(rules[0]) == len(rules) else None

    @cached_property
    def _answers(self) -> dict[str, tuple[Rule, bool]]:
        return {}

    @cached_property
    def _by_words(self) -> dict[str, Rule]:
        # Rules that an atlas stored may lack varieties that have been built in since.
        newer = {
            key: self.rules[colour]
            for key, (_, colour) in _built_in().items()
            if colour in self.rules
        }
        return newer | {"".join(words_of(key)): rule for key, rule in self.rules.items()}

    @cached_property
    def _colours(self) -> dict[str, str]:
        return {key: rule.colour for key, rule in self._by_words.items()}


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
