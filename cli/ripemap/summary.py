"""The plain words that end a run."""

from collections.abc import Sequence

from ripemap.output import counted, say, say_json, warn
from ripemap_atlas.derive.advice import advice
from ripemap_atlas.store import ledger
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.overview import overview
from ripemap_schemas.examined import Receipt

REJECTS_LISTED = 20


def report_run(
    atlas: Store, after_entry: int, run: str | None, as_json: bool, finished: bool = True
) -> Receipt:
    """Print the receipt and, unless the run was cut short, what the atlas now says.

    The advice on an unfinished run would be to fly again what is still on the card.
    """
    receipt = ledger.receipt(atlas, after_entry, run)
    for line in reject_lines(ledger.rejections(atlas, after_entry, run)):
        warn(line)
    if as_json:
        say_json(receipt.model_dump())
        for line in advice(atlas) if finished else ():
            warn(line)
    else:
        say(receipt_line(receipt), *(contents_lines(atlas) if finished else ()))
    return receipt


def receipt_line(receipt: Receipt) -> str:
    return (
        f"{counted(receipt.sent, 'photo')} sent: {receipt.stored:,} stored, "
        f"{counted(receipt.duplicates, 'duplicate')}, {receipt.rejected:,} rejected."
    )


def reject_lines(rejects: Sequence[tuple[str, str]]) -> list[str]:
    lines = [f"Rejected {name}: {reason}" for name, reason in rejects[:REJECTS_LISTED]]
    if more := len(rejects) - len(lines):
        lines.append(f"... and {more:,} more; `ripemap status --json` lists them all.")
    return lines


def contents_lines(atlas: Store) -> list[str]:
    held = overview(atlas)
    lines = [
        f"{atlas.address} holds {counted(held['photos'], 'photo')} of "
        f"{counted(len(held['flights']), 'flight')}, "
        f"and {counted(held['detections'], 'detection')}."
    ]
    if held["trees"]:
        by_status = (f"{n:,} {status.replace('_', ' ')}" for status, n in held["trees"].items())
        lines.append(f"Trees: {', '.join(by_status)}.")
    elif held["cells"]:
        lines.append(
            f"With no orchard map, results are in {counted(held['cells'], 'grid cell')} of 10 m."
        )
    return lines + advice(atlas)
