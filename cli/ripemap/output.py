"""Results go to standard output; progress and messages go to standard error."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ripemap_common.sheets.tables import as_cell
from ripemap_common.words import counted as counted

# No markup, so that a file called "[red].jpg" stays text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
# Kept here, because `sys.stdout` is moved while TensorFlow, which prints, is at work.
RESULTS = sys.stdout
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    return CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", str(text))


def say(*lines: object) -> None:
    print("\n".join(map(printable, lines)), file=RESULTS, flush=True)


def warn(text: object) -> None:
    console.print(printable(text))


def say_json(*records: Mapping[str, Any]) -> None:
    RESULTS.writelines(f"{json.dumps(record)}\n" for record in records)
    RESULTS.flush()


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def say_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(RESULTS, lineterminator="\n").writerows(
        [header, *(map(as_cell, row) for row in rows)]
    )


def progress_bars() -> Progress:
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    return Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
