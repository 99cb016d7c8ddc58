"""Give every row and tree of a map a name of its own."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.orchard.maps.notices import Notify, listed
from ripemap_atlas.orchard.rows import find_rows, positions_in_rows
from ripemap_atlas.orchard.trees import groups_of

# Up to this share of repeated ids are slips. Beyond it, the column does not name trees.
SLIPS_SHARE = 0.25
# Google Earth's name for a new shape, and the Id that ArcGIS gives to every one.
PLACEHOLDER = r"(?i)untitled.*|0"


def filled(values: pd.Series, others: pd.Series) -> pd.Series:
    """Fill the missing values from `others`, by position and not by index."""
    return pd.Series(np.where(values.isna(), others, values), values.index, values.dtype)


def one_spelling(names: pd.Series) -> pd.Series:
    """Spell names that differ only in case, such as North and NORTH, as the first of them is."""
    first: dict[str, str] = {}
    spelling = {
        name: first.setdefault(normalize("NFKC", name).casefold(), name)
        for name in names.dropna().unique()
    }
    return names.map(spelling).astype(object)


def own_names(shapes: pd.DataFrame, column: str, notify: Notify) -> pd.Series:
    """Give each line's row or outline's block, from its column or else its name."""
    names = shapes["name"]
    shared = shapes.feature.groupby(names).transform("nunique").reindex(shapes.index) > 1
    unnamed = shared & names.astype(str).str.fullmatch(PLACEHOLDER) & shapes[column].isna()
    if unnamed.any():
        notify(f"numbered the {column}s that share the name {listed(names[unnamed])}")
    return filled(shapes[column], names.mask(unnamed, None))


def number_parallel_rows(rows: pd.DataFrame, notify: Notify) -> None:
    """Number the lines that share a name but lie side by side. Lines end to end are one row."""
    renamed = []
    for (_, name), own in rows.groupby(["block", "row"], dropna=False, sort=False):
        if len(own) < 2:
            continue
        lines = own.geometry.to_numpy()
        first = shapely.get_coordinates(lines[0])
        along = (first[-1] - first[0]) / max(np.linalg.norm(first[-1] - first[0]), 1e-9)
        spans = np.sort([shapely.get_coordinates(line)[[0, -1]] @ along for line in lines])
        if np.ptp(spans, axis=1).sum() > 1.25 * np.ptp(spans):
            rows.loc[own.index, "row"] = [f"{name} ({n + 1})" for n in range(len(own))]
            renamed.append(name)
    if renamed:
        notify(f"numbered rows that lie side by side under one name: {listed(renamed)}")


def infer_rows(trees: pd.DataFrame) -> None:
    """Give each tree with no row that of its nearest neighbour, or else a row that is inferred."""
    xy = shapely.get_coordinates(trees.geometry)
    for _, own in trees[trees.row.isna()].groupby("block", dropna=False):
        named = trees.row.notna() & (trees.block.fillna("") == (own.block.fillna("").iloc[0]))
        if named.any():
            nearest = cKDTree(xy[named]).query(xy[own.index])[1]
            trees.loc[own.index, "row"] = trees.row[named].to_numpy()[nearest]
        else:
            trees.loc[own.index, "row"] = (find_rows(xy[own.index]) + 1).astype(str)


def name_trees(trees: pd.DataFrame, notify: Notify) -> None:
    """Fill in positions and ids, and make ids that repeat distinct."""
    repeats = trees.tree_id.notna() & trees.tree_id.duplicated(keep=False)
    if repeats.sum() > SLIPS_SHARE * trees.tree_id.notna().sum():
        _replace_ids(trees, listed(map(repr, trees.tree_id[repeats])), notify)
    xy = shapely.get_coordinates(trees.geometry)
    inferred = positions_in_rows(xy, groups_of(trees, ["block", "row"]))
    trees["position"] = (
        np.where(trees.position.isna(), inferred, trees.position).astype(float).round().astype(int)
    )
    given = trees.tree_id.dropna()
    if len(given) < len(trees):
        made = _joined(trees, ["row"], trees.position.astype(str))
        trees["tree_id"] = filled(trees.tree_id, made)
    # No tree keeps an id that the file gives twice, since a count under it could mean either.
    keeps = trees.index.isin(given.drop_duplicates(keep=False).index)
    while (repeats := trees.tree_id.duplicated(keep=False) & ~keeps).any():
        ids = trees.tree_id[repeats]
        numbered = ids + " (" + (ids.groupby(ids).cumcount() + 1).astype(str) + ")"
        trees.loc[repeats, "tree_id"] = numbered
        notify(f"more than one tree has the same id, so these are numbered: {listed(numbered)}")


def _joined(trees: pd.DataFrame, columns: list[str], last: pd.Series) -> pd.Series:
    """Make ids of the block, the other columns and `last`, joined by hyphens."""
    names = trees.block.fillna("")
    for part in (*(trees[column] for column in columns), last):
        names = names + "-" + part
    return names.str.removeprefix("-")


def _replace_ids(trees: pd.DataFrame, examples: str, notify: Notify) -> None:
    """Make new ids where the file's repeat throughout, keeping what they do say."""
    own = trees[trees.tree_id.notna()]
    if not own.duplicated(["block", "tree_id"]).any():
        ids, how = _joined(own, [], own.tree_id), "block-id"
    elif own["name"].notna().all() and own["name"].is_unique:
        ids, how = own["name"], "their names"
    elif not own.duplicated(["block", "row", "tree_id"]).any():
        ids, how = _joined(own, ["row"], own.tree_id), "block-row-id"
        if own.tree_id.str.fullmatch(r"[0-9]{1,4}").all():
            trees.loc[own.index, "position"] = own.position.fillna(own.tree_id.astype(int))
    else:
        ids, how = None, "block-row-position"
    trees.loc[own.index, "tree_id"] = ids
    notify(f"its tree ids repeat ({examples}), so trees are called by {how}")
