"""List ready trees as runs along rows, in the order in which a crew would walk them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ripemap_atlas.harvest.status import status_of
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import Tree
from ripemap_common.words import counted


class Run(NamedTuple):
    """Trees that a crew picks in one go: neighbours in a row, or all those in doubt there."""

    block: str | None
    row: str | None
    where: str
    first_tree: str | None
    last_tree: str | None
    trees: int
    variety: str | None
    status: str
    fruit: int
    ripe_share: float
    sure_of: str
    picked: bool
    tree_ids: list[str]


def natural_order(name: str | None) -> list[tuple[int, str]]:
    """Give a sorting key by which row 2 comes before row 10."""
    return [
        (int(digits or -1), text)
        for digits, text in re.findall(r"([0-9]{1,18})|([^0-9]+)", name or "")
    ]


def grouped(trees: Iterable[Tree], field: str) -> Iterator[tuple[str | None, list[Tree]]]:
    """Group trees by one of their names, in natural order."""
    groups, name_of = defaultdict(list), attrgetter(field)
    for tree in trees:
        groups[name_of(tree)].append(tree)
    return iter(sorted(groups.items(), key=lambda group: (natural_order(group[0]), group[0] or "")))


def pick_list(
    trees: Sequence[Tree], varieties: Varieties, statuses: Collection[str] = ("ready",)
) -> list[Run]:
    """List the runs up one row and back down the next, those that are picked already included.

    Trees in doubt are judged together, by row or by block. Blocks that are held back are left out.
    """
    runs: list[Run] = []
    for _, block in grouped((tree for tree in trees if not tree.held), "block"):
        outward = True
        for row, own in grouped(block, "row"):
            if not any(tree.sure_of for tree in own):
                continue
            own.sort(key=attrgetter("position"), reverse=not outward)
            alike = attrgetter("status", "colour_status", "variety")
            stretches = (list(run) for _, run in groupby(own, alike))
            found = [_tree_run(run) for run in stretches if run[0].colour_status in statuses]
            found += _doubtful_runs(
                own, "row", f"row {row}, exact trees in doubt", varieties, statuses
            )
            runs += found
            outward ^= not all(run.picked for run in found)
        runs += _doubtful_runs(block, "block", "exact rows in doubt", varieties, statuses)
    return runs


def block_name(block: str | None) -> str:
    """Name a block within a sentence. A map without blocks is one."""
    return f"block {block}" if block else "the orchard"


def held_blocks(trees: Iterable[Tree]) -> dict[str | None, str]:
    """Give the blocks that are held back, each with the reason."""
    return {tree.block: tree.held for tree in trees if tree.held}


def trees_to_pick(runs: Iterable[Run], status: str, in_doubt: bool) -> int:
    """Count the trees of a status that are not yet picked, either the sure or the doubtful ones."""
    return sum(
        run.trees
        for run in runs
        if run.status == status and not run.picked and (run.sure_of != "tree") == in_doubt
    )


def title_of(runs: Sequence[Run], tree_count: int) -> str:
    """Say in a sentence or two what is left to pick, for the top of a list of so many trees."""
    ready = trees_to_pick(runs, "ready", in_doubt=False)
    sentences = [
        f"{ready:,} of {counted(tree_count, 'tree')} look{'s' * (ready == 1)} ready, by the colour "
        "of their fruit."
    ]
    if doubtful := trees_to_pick(runs, "ready", in_doubt=True):
        sentences.append(f"So do about {doubtful:,} more, where the exact trees are in doubt.")
    if nearly := sum(trees_to_pick(runs, "nearly", in_doubt) for in_doubt in (False, True)):
        sentences.append(f"Nearly ready: {nearly:,}.")
    return " ".join(sentences)


def _tree_run(trees: list[Tree]) -> Run:
    first, last = trees[0], trees[-1]
    span = (
        f"trees {first.position} to {last.position}" if len(trees) > 1 else f"tree {first.position}"
    )
    run = _summed(trees, f"row {first.row}, {span}", "tree")
    return run._replace(first_tree=first.tree_id, last_tree=last.tree_id)


def _doubtful_runs(
    trees: list[Tree], level: str, where: str, varieties: Varieties, statuses: Collection[str]
) -> Iterator[Run]:
    for variety, doubtful in grouped((tree for tree in trees if tree.sure_of == level), "variety"):
        for _, own in grouped(doubtful, "status"):
            run = _summed(own, where, level)
            status = status_of(run.fruit / run.trees, run.ripe_share, varieties.rule(variety))
            if status in statuses:
                yield run._replace(status=status, row=run.row if level == "row" else None)


def _summed(trees: list[Tree], where: str, sure_of: str) -> Run:
    fruit = sum(tree.fruit or 0 for tree in trees)
    ripe = sum((tree.fruit or 0) * (tree.ripe_share or 0) for tree in trees)
    first = trees[0]
    return Run(
        block=first.block,
        row=first.row,
        where=where,
        first_tree=None,
        last_tree=None,
        trees=len(trees),
        variety=first.variety,
        status=first.colour_status,
        fruit=round(fruit),
        ripe_share=round(ripe / max(fruit, 1e-9), 2),
        sure_of=sure_of,
        picked=first.status == "picked",
        tree_ids=[tree.tree_id for tree in trees],
    )
