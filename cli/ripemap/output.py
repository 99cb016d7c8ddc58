"""Write to the terminal: results to standard output, progress and notices to standard error."""

import csv
import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import progress as bars
from rich.console import Console

from ripemap_app.progress import Progress
from ripemap_common.sheets.tables import as_cell

# No markup, so that a file called "[red].jpg" stays text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
# Kept here, because `sys.stdout` is moved while TensorFlow, which prints, is at work.
RESULTS = sys.stdout
CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
PACKAGES = (
    *("ripemap_app", "ripemap_atlas", "ripemap_common", "ripemap_dashboard", "ripemap_producers"),
    *("ripemap_schemas", "ripemap_simulator", "ripemap_streaming", "ripemap_vision"),
)


def printable(text: object) -> str:
    """Replace control characters, so that a file's name cannot steer the terminal."""
    return CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", str(text))


def say(*lines: object) -> None:
    """Print results to standard output."""
    print("\n".join(map(printable, lines)), file=RESULTS, flush=True)


def warn(text: object) -> None:
    """Print a notice to standard error, above any progress bars."""
    console.print(printable(text))


def say_json(*records: Mapping[str, Any]) -> None:
    """Print JSON Lines."""
    RESULTS.writelines(f"{json.dumps(record)}\n" for record in records)
    RESULTS.flush()


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, with a dash for None."""
    cells = [list(header), *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def say_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print CSV in which a spreadsheet takes no text for a formula."""
    csv.writer(RESULTS, lineterminator="\n").writerows(
        [header, *(map(as_cell, row) for row in rows)]
    )


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def show_notices() -> None:
    """From now on, show Python's warnings and Ripemap's log records as plain lines."""
    if sys.stderr:
        # A descriptor of its own, because descriptor 2 goes to a log while TensorFlow is at work.
        console.file = os.fdopen(
            os.dup(2), "w", encoding=sys.stderr.encoding, errors=sys.stderr.errors
        )
    warnings.showwarning = lambda message, *_, **__: warn(message)
    for logger in map(logging.getLogger, PACKAGES):
        logger.setLevel(logging.INFO)
        logger.addHandler(_NoticeHandler())
        # Libraries add handlers to the root logger, which would show each line again.
        logger.propagate = False


class ProgressBars(Progress):
    """Shows each step as a bar that goes when the step ends, and only on a terminal."""

    def __init__(self) -> None:
        self._display = bars.Progress(
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )

    @contextmanager
    def counting(self, title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        display = self._display
        task = display.add_task(title, total=total)
        display.start()
        try:
            yield lambda done: display.update(task, completed=done)
        finally:
            if len(display.tasks) == 1:
                display.stop()
            display.remove_task(task)

    @contextmanager
    def waiting(self, title: str) -> Iterator[None]:
        with console.status(title):
            yield
