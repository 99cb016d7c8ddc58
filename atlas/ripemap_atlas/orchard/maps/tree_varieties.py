"""Work out each tree's variety, from a column or else from the names on the map."""

from collections.abc import Callable

import pandas as pd

from ripemap_atlas.orchard.maps.clues import ON_ROW_M, parents_of, stems_of
from ripemap_atlas.orchard.maps.folders import is_only_a_variety
from ripemap_atlas.orchard.maps.naming import filled
from ripemap_atlas.orchard.maps.notices import Notify, listed
from ripemap_atlas.orchard.varieties import Varieties


def varieties_of(
    trees: pd.DataFrame,
    rows: pd.DataFrame,
    blocks: pd.DataFrame,
    varieties: Varieties,
    notify: Notify,
) -> pd.Series:
    """Give each tree's variety, from the nearest thing with one: itself, its row, then its block.

    A tree that was laid out has the columns of the line or outline that it came from.
    """
    taken: dict[str, str] = {}

    def is_only(name: str) -> bool:
        return is_only_a_variety(name, varieties)

    def fill(found: pd.Series, names: pd.Series, test: Callable[[str], bool] = bool) -> pd.Series:
        names = names[found.isna()]
        named = {
            name: variety
            for name in names.dropna().unique()
            if test(name) and (variety := varieties.named_in(name))
        }
        taken.update(named)
        return filled(found, names.map(named).reindex(found.index)) if named else found

    def own(shapes: pd.DataFrame, *names: pd.Series) -> pd.Series:
        found = shapes.variety
        for each in names:
            found = fill(found, each)
        return fill(found, shapes.remark, is_only)

    def in_folders(found: pd.Series, folders: pd.Series, test: Callable[[str], bool]) -> pd.Series:
        for depth in range(1, max(map(len, folders), default=0) + 1):
            found = fill(found, folders.str[-depth], test)
        return found

    def inherit(found: pd.Series, parents: pd.DataFrame, column: str) -> pd.Series:
        parent = parents_of(trees[found.isna()], parents, ON_ROW_M)
        used = parents[parents.index.isin(parent)]
        theirs = in_folders(own(used, used[column], used["name"]), used.folders, is_only)
        theirs = theirs.reindex(parent).set_axis(found.index[found.isna()])
        return filled(found, theirs.reindex(found.index))

    names = trees["name"].mask(trees.dimension == 0, stems_of(trees["name"]))
    found = own(trees, names, stems_of(trees.plant_id))
    found = inherit(found, rows, "row") if len(rows) else found
    found = in_folders(fill(found, trees.row), trees.folders, is_only)
    found = inherit(found, blocks, "block") if len(blocks) else found
    # A row may run on beyond its block's outline.
    of_block = blocks.dropna(subset="variety").drop_duplicates(["block", "variety"])
    of_block = of_block.drop_duplicates("block", keep=False).set_index("block").variety
    beyond = parents_of(trees[found.isna()], blocks, ON_ROW_M) < 0
    found = filled(found, trees.block[found.isna()][beyond].map(of_block).reindex(found.index))
    found = in_folders(fill(found, trees.block), trees.folders, bool)
    if certain := [f'{v} from "{n.strip()}"' for n, v in taken.items() if varieties.knows(v)]:
        notify(f"took varieties from names: {listed(certain)}")
    doubtful = [
        f'"{name}"'
        for name in found.dropna().unique()
        if not varieties.knows(name) and varieties.named_in(name)
    ]
    if doubtful:
        notify(
            f"the variety is in doubt, so colour is not judged, in {listed(doubtful)}; give these "
            "trees one variety in a `variety` column, or add the name to the --varieties file"
        )
    return found
