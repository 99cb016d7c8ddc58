"""Put into words what a run did, and what an atlas holds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import typer

from ripemap.output import say, say_json, warn
from ripemap_common.words import counted
from ripemap_schemas.examined import Receipt

if TYPE_CHECKING:
    from ripemap_app.summaries import AtlasSummary, RunSummary

REJECTS_LISTED = 20
INTERRUPTED = 130
"""The exit status that a shell gives to a command stopped by Ctrl-C."""


def say_run(summary: "RunSummary", as_json: bool) -> None:
    """Print the rejects, the receipt and, if the run finished, what the atlas now says."""
    for line in reject_lines(summary.rejects):
        warn(line)
    if as_json:
        say_json(summary.receipt.model_dump())
        for line in summary.atlas.advice if summary.atlas else ():
            warn(line)
    else:
        say(receipt_line(summary.receipt), *(atlas_lines(summary.atlas) if summary.atlas else ()))


def exit_interrupted() -> NoReturn:
    """End a command that Ctrl-C stopped before its work was done."""
    warn("Stopped early. The same command finishes the job.")
    raise typer.Exit(INTERRUPTED) from None


def receipt_line(receipt: Receipt) -> str:
    return (
        f"{counted(receipt.sent, 'photo')} sent: {receipt.stored:,} stored, "
        f"{counted(receipt.duplicates, 'duplicate')}, {receipt.rejected:,} rejected."
    )


def reject_lines(rejects: Sequence[tuple[str, str]]) -> list[str]:
    """Name the first few rejected photos, each with its reason."""
    lines = [f"Rejected {name}: {reason}" for name, reason in rejects[:REJECTS_LISTED]]
    if more := len(rejects) - len(lines):
        lines.append(f"... and {more:,} more; `ripemap status --json` lists them all.")
    return lines


def atlas_lines(summary: "AtlasSummary") -> list[str]:
    """Say what an atlas holds and how its trees stand, followed by the advice."""
    figures = summary.overview
    lines = [
        f"{summary.address} holds {counted(figures['photos'], 'photo')} of "
        f"{counted(len(figures['flights']), 'flight')}, "
        f"and {counted(figures['detections'], 'detection')}."
    ]
    if figures["trees"]:
        by_status = (f"{n:,} {status.replace('_', ' ')}" for status, n in figures["trees"].items())
        lines.append(f"Trees: {', '.join(by_status)}.")
    elif figures["cells"]:
        lines.append(
            f"With no orchard map, results are in {counted(figures['cells'], 'grid cell')} of 10 m."
        )
    return lines + summary.advice
