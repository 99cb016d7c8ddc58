"""Ready trees as runs along rows, in the order in which a crew would walk them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from ripemap_atlas.status import status_of
from ripemap_atlas.store.surveys import Tree
from ripemap_atlas.varieties import Varieties


class Run(NamedTuple):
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


def natural_order(name: str | None) -> list[tuple[int, str]]:
    """So that row 2 comes before row 10."""
    return [
        (int(digits or -1), text)
        for digits, text in re.findall(r"([0-9]{1,18})|([^0-9]+)", name or "")
    ]


def grouped(trees: Iterable[Tree], column: str) -> Iterator[tuple[str | None, list[Tree]]]:
    groups = defaultdict(list)
    for tree in trees:
        groups[tree[column]].append(tree)
    return iter(sorted(groups.items(), key=lambda group: (natural_order(group[0]), group[0] or "")))


def pick_list(
    trees: Sequence[Tree], varieties: Varieties, statuses: Collection[str] = ("ready",)
) -> list[Run]:
    """Up one row and back down the next. Trees in doubt are judged together, by row or by block."""
    runs: list[Run] = []
    for _, block in grouped((tree for tree in trees if not tree["held"]), "block"):
        outward = True
        for row, own in grouped(block, "row"):
            if not any(tree["sure_of"] for tree in own):
                continue
            own.sort(key=itemgetter("position"), reverse=not outward)
            stretches = (list(run) for _, run in groupby(own, itemgetter("status", "variety")))
            found = [_tree_run(run) for run in stretches if run[0]["status"] in statuses]
            found += _doubtful_runs(
                own, "row", f"row {row}, exact trees in doubt", varieties, statuses
            )
            runs += found
            outward ^= bool(found)
        runs += _doubtful_runs(block, "block", "exact rows in doubt", varieties, statuses)
    return runs


def _tree_run(trees: list[Tree]) -> Run:
    first, last = trees[0], trees[-1]
    span = (
        f"trees {first['position']} to {last['position']}"
        if len(trees) > 1
        else f"tree {first['position']}"
    )
    run = _summed(trees, f"row {first['row']}, {span}", "tree")
    return run._replace(first_tree=first["tree_id"], last_tree=last["tree_id"])


def _doubtful_runs(
    trees: list[Tree], level: str, where: str, varieties: Varieties, statuses: Collection[str]
) -> Iterator[Run]:
    for variety, own in grouped((tree for tree in trees if tree["sure_of"] == level), "variety"):
        run = _summed(own, where, level)
        status = status_of(run.fruit / run.trees, run.ripe_share, varieties.rule(variety))
        if status in statuses:
            yield run._replace(status=status, row=run.row if level == "row" else None)


def _summed(trees: list[Tree], where: str, sure_of: str) -> Run:
    fruit = sum(tree["fruit"] for tree in trees)
    ripe = sum(tree["fruit"] * (tree["ripe_share"] or 0) for tree in trees)
    return Run(
        **{key: trees[0][key] for key in ("block", "row", "variety", "status")},
        where=where,
        first_tree=None,
        last_tree=None,
        trees=len(trees),
        fruit=round(fruit),
        ripe_share=round(ripe / max(fruit, 1e-9), 2),
        sure_of=sure_of,
    )
