"""Sum up what an atlas holds, and what one run added to it."""

from typing import Any, NamedTuple

from ripemap_atlas.derive.advice import advice
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store import ledger
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.overview import overview
from ripemap_schemas.examined import Receipt


class AtlasSummary(NamedTuple):
    """An atlas's contents in figures, and advice for the grower."""

    address: Address
    overview: dict[str, Any]
    """As `ripemap status --json` prints it."""
    advice: list[str]


class RunSummary(NamedTuple):
    """What became of the photos of one run or stream."""

    receipt: Receipt
    rejects: list[tuple[str, str]]
    """The name of each rejected photo, and the reason."""
    atlas: AtlasSummary | None
    """None for an unfinished run, whose advice would be to fly again what is still on the card."""


def summarise_atlas(atlas: Store, with_advice: bool = True) -> AtlasSummary:
    return AtlasSummary(atlas.address, overview(atlas), advice(atlas) if with_advice else [])


def read_summary(address: Address, with_advice: bool = True) -> AtlasSummary:
    """Open an atlas, and sum it up."""
    with open_atlas(address) as atlas:
        return summarise_atlas(atlas, with_advice)


def summarise_run(
    atlas: Store, after_entry: int, run_id: str | None = None, finished: bool = True
) -> RunSummary:
    """Sum up the ledger after that entry, for one run or for all senders."""
    return RunSummary(
        ledger.receipt(atlas, after_entry, run_id),
        ledger.rejections(atlas, after_entry, run_id),
        summarise_atlas(atlas) if finished else None,
    )
