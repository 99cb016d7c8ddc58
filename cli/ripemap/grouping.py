"""Let commands share groups of options, and lay `--help` out under headings.

Typer shows its `rich_help_panel` headings only in boxes drawn by rich, which is slow to import.
The two classes here show the same headings as plain text.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

from typer import Typer
from typer.core import TyperCommand, TyperGroup


def add_command(app: Typer, command: Callable[..., None], heading: str | None = None) -> None:
    """Register a function as the command of that name, to be listed under `heading`."""
    name = command.__name__.strip("_").replace("_", "-")
    app.command(name, cls=OptionsUnderHeadings, rich_help_panel=heading)(expand_groups(command))


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own.

    The command is still called with the dataclasses. Each must have a `heading` for `--help`.
    """
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += _options_of(parameter.annotation)
        else:
            parameters.append(parameter)

    @wraps(command)
    def call(**values: Any) -> None:
        filled = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**values, **filled)

    by_keyword = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    call.__signature__ = Signature(by_keyword)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _options_of(group: Any) -> Iterator[Parameter]:
    for parameter in signature(group).parameters.values():
        kind, option = get_args(parameter.annotation)
        # Another command may have the same option outside this group.
        option = copy(option)
        option.rich_help_panel = group.heading
        yield parameter.replace(annotation=Annotated[kind, option])


class OptionsUnderHeadings(TyperCommand):
    """A command whose help lists its own options first, and then each group's."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list] = defaultdict(list, {"Arguments": [], "Options": []})
        for parameter in self.get_params(ctx):
            if line := parameter.get_help_record(ctx):
                plain = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[getattr(parameter, "rich_help_panel", None) or plain].append(line)
        _write_sections(formatter, sections)


class CommandsUnderHeadings(TyperGroup):
    """A group whose help lists each command under its heading, with its whole first line."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list] = defaultdict(list)
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            sections[heading].append((name, (command.help or "").partition("\n")[0]))
        _write_sections(formatter, sections)


def _write_sections(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    """Write lists of (term, description), with the descriptions of all in one column."""
    widest = max(len(term) for lines in sections.values() for term, _ in lines)
    column = min(widest, 30)  # Click's own limit, past which a term gets a line to itself.
    for heading, lines in sections.items():
        if lines:
            with formatter.section(heading):
                formatter.write_dl([(term.ljust(column), text) for term, text in lines])
