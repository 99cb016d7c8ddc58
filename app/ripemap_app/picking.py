"""Make the pick list: the trees that look ready, and what the list leaves out."""

from datetime import date
from typing import NamedTuple

from ripemap_atlas.derive.advice import season_notice
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.harvest.picklist import Run, block_name, held_blocks, pick_list, title_of
from ripemap_atlas.store import pending, surveys
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted


class PickList(NamedTuple):
    title: str
    """One sentence that sums the list up, or says why it is empty."""
    runs: list[Run]
    """Stretches of neighbouring trees, in the order in which a crew would walk them."""
    notices: list[str]
    """What is left out, and why."""


def read_pick_list(
    address: Address,
    orchard_name: str | None = None,
    survey: str | None = None,
    block: str | None = None,
    with_nearly: bool = False,
) -> PickList:
    """List the trees that look ready and are not yet picked, in one block or in all."""
    with open_atlas(address) as atlas, atlas.reading():
        orchard = surveys.choose_orchard(atlas, orchard_name)
        trees = surveys.surveyed_trees(atlas, orchard, survey)
        rules, waiting = load_varieties(atlas, orchard), pending.waiting_count(atlas, orchard)
        of_season = None if survey else season_notice(atlas, orchard, date.today())
    trees = [tree for tree in trees if block in (None, tree.block)]
    if not trees:
        raise RipemapError(f"{address}: the map has no block {block!r}")
    statuses = ("ready", "nearly") if with_nearly else ("ready",)
    runs = [run for run in pick_list(trees, rules, statuses) if not run.picked]

    notices = [
        f"Left out: {block_name(name)}, whose {reason}."
        for name, reason in held_blocks(trees).items()
    ]
    if picked := sum(tree.status == "picked" for tree in trees):
        notices.append(f"Left out: {counted(picked, 'tree')} marked as picked.")
    if unknown := sum(tree.status in ("unclear", "not_seen") for tree in trees):
        notices.append(
            f"Unclear or not seen: {counted(unknown, 'tree')}. `ripemap status` says why."
        )
    if waiting:
        notices.append(
            f"Not yet in this list: {counted(waiting, 'photo')}. `ripemap status` says more."
        )
    if of_season:
        notices.append(of_season)

    if_empty = "No tree that looks ready is left to pick." if picked else "No tree looks ready."
    return PickList(title_of(runs, len(trees)) if runs else if_empty, runs, notices)
