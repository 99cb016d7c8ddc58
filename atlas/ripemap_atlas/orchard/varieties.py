"""Read and look up each variety's rule, by which a tree looks ready to pick."""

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
    """When a variety's trees look ready.

    A fruit is ripe from a ripeness of `ripe_at`. A tree is ready, or nearly so, from those shares
    of ripe fruit. `min_starch` and `max_firmness_kg` are limits on a block's measured readings.
    """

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
    """Map each built-in variety's normalised name to its spelling and its colour."""
    cells = read_table(BUILT_IN_FILE, COLUMNS, ("variety", "colour")).cells
    entries = zip(cells["variety"], cells["colour"], strict=True)
    return {"".join(words_of(name)): (name, colour) for name, colour in entries}


class Varieties(Record):
    """The rules of all known varieties, which can be looked up by the names that growers use."""

    rules: dict[str, Rule]

    def knows(self, variety: str) -> bool:
        """Say whether the name is a variety with a rule, or holds one beyond doubt."""
        return self._look_up(variety)[1]

    def exact_rule(self, name: str) -> Rule | None:
        """Give the rule of the variety that the whole name is, with no other word in it."""
        return self.rules.get(_key(name)) or self._by_words.get("".join(words_of(name)))

    def rule(self, variety: str | None) -> Rule:
        """Give the rule of the variety that the name is or holds, or else the bicolour one.

        A doubtful name, such as "Gala / Granny Smith", gets a rule by which colour cannot tell.
        """
        return self._look_up(variety or "")[0]

    def named_in(self, name: str) -> str | None:
        """Give the variety that the name of a block, row or tree holds, if any.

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
        """Give the name's rule, and whether it is known. Each tree asks, so answers are cached."""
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
        """Give the rule that all the mentions share, if each of them is certain."""
        rules = [self._by_words[each.key] for each in found]
        certain = found and all(each.is_certain for each in found)
        return rules[0] if certain and rules.count(rules[0]) == len(rules) else None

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
    """Read the built-in rules, and then those in `path`, which override them.

    A cell that both leave empty takes the value of the variety's colour.
    """
    entries: dict[str, tuple[str, dict]] = {}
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
            earlier = entries.get(_key(name), ("", {}))[1]
            entries[_key(name)] = (
                f"{file}, line {table.lines[n]}",
                {**earlier, **given, "colour": _key(colour)},
            )
    rules = {}
    for name, (place, values) in entries.items():
        try:
            rules[name] = Rule(**{**entries.get(values["colour"], ("", {}))[1], **values})
        except ValidationError as error:
            raise RipemapError(f"{place}: {first_problem(error)}") from error
    return Varieties(rules=rules)
