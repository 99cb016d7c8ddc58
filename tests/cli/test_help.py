"""`--help` as a new user meets it, and the groups of options behind it."""

import re
from dataclasses import dataclass
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from ripemap.grouping import add_command
from ripemap.main import app

COMMANDS = typer.main.get_command(app).commands


def sections(*command):
    """The lines under each heading of the help."""
    result = CliRunner().invoke(app, [*command, "--help"], terminal_width=78)
    assert result.exit_code == 0, result.output
    found = re.findall(r"^(\S.*):\n((?:  .*\n)+)", result.output, re.MULTILINE)
    return {heading: lines.splitlines() for heading, lines in found}


def first_words(lines):
    return [line.split()[0] for line in lines if line[2] != " "]


def test_commands_are_listed_by_who_needs_them_with_the_grower_s_first():
    listed = {title: first_words(lines) for title, lines in sections().items()}
    del listed["Options"]
    assert next(iter(listed)) == "For growers"
    assert all(title.startswith("For ") for title in listed)
    assert listed["For growers"][0] == "demo"
    assert {"run", "serve", "picklist"} <= set(listed["For growers"])
    assert {"send", "stream", "broker"} <= set(listed["For those who run a live fleet"])
    assert sorted(name for names in listed.values() for name in names) == sorted(COMMANDS)


def test_each_command_is_summed_up_by_a_whole_sentence_on_one_line():
    for line in (line for lines in sections().values() for line in lines):
        assert re.fullmatch(r"  \S+ +[A-Z].*\w\.", line)


def test_run_shows_its_few_main_options_first_and_the_rest_in_groups():
    listed = {title: first_words(lines) for title, lines in sections("run").items()}
    assert list(listed)[:3] == ["Arguments", "Options", "The orchard"]
    assert listed["Options"][0] == "--atlas"
    assert listed["Kafka"] == ["--bootstrap", "--kafka", "--topic"]
    assert max(map(len, listed.values())) <= 6


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"train"}))
def test_no_option_is_lost_under_the_headings(name):
    shown = [word for lines in sections(name).values() for word in first_words(lines)]
    options = [p.opts[0] for p in COMMANDS[name].params if p.param_type_name == "option"]
    assert sorted(word for word in shown if word.startswith("--")) == sorted([*options, "--help"])


def test_a_group_s_options_are_checked_and_reach_the_command_as_one_value():
    @dataclass(frozen=True)
    class Size:
        heading = "Size"
        width: Annotated[int, typer.Option(min=1)] = 3
        depth: Annotated[int, typer.Option(envvar="DEPTH")] = 4

    def measure(*, name: str, size: Size) -> None:
        calls.append((name, size))

    calls, small_app = [], typer.Typer()
    add_command(small_app, measure)
    CliRunner().invoke(small_app, ["a"])
    CliRunner().invoke(small_app, ["b", "--width", "5"], env={"DEPTH": "6"})
    assert CliRunner().invoke(small_app, ["c", "--width", "0"]).exit_code == 2
    assert calls == [("a", Size(3, 4)), ("b", Size(5, 6))]
