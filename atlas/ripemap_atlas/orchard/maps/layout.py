"""Make one table of trees from a map's points, and from the rows and blocks that have none."""

from itertools import count

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.orchard.maps import naming, roles
from ripemap_atlas.orchard.maps.clues import NEAR_ROW_M, ON_ROW_M, named_with, parents_of
from ripemap_atlas.orchard.maps.features import NO_FEATURES
from ripemap_atlas.orchard.maps.folders import ROW_WORDS, fill_from_folders
from ripemap_atlas.orchard.maps.naming import filled
from ripemap_atlas.orchard.maps.notices import Notify, describe_features, leave_out, listed
from ripemap_atlas.orchard.maps.planting import rows_in_outline, trees_on_rows
from ripemap_atlas.orchard.maps.tree_varieties import varieties_of
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_common.errors import RipemapError

DEFAULT_TREE_SPACING_M = 1.0
# Fewer trees than this in an outline may be the ends of a neighbour's rows.
FEWEST_IN_BLOCK = 20
INHERITED = ["block", "height_m", "width_m", "tree_spacing"]
NEEDS_SPACING = "a row_spacing column, or `ripemap map --row-spacing`"


def trees_of(features: pd.DataFrame, varieties: Varieties, notify: Notify) -> pd.DataFrame:
    """Turn features in metres into trees, each with its row, position, id and variety."""
    points, rows, blocks = roles.split_by_role(features, varieties, notify)
    blocks["block"] = filled(naming.own_names(blocks, "block", notify), blocks.number)
    rows["row"] = naming.own_names(rows, "row", notify)
    _inherit(rows, blocks, INHERITED, 0)
    fill_from_folders(rows, varieties, notify)
    rows["row"] = filled(rows.row, rows.number)
    naming.number_parallel_rows(rows, notify)
    _inherit(points, rows, ["row", *INHERITED], ON_ROW_M)
    _inherit(points, blocks, INHERITED, ON_ROW_M)
    fill_from_folders(points, varieties, notify)
    naming.infer_rows(_unify_spelling(points))

    trees = _concat_trees(points, _lay_out_trees(_bare_rows(rows, points, notify), True, notify))
    bare = _bare_blocks(blocks, rows, trees, notify)
    trees = _concat_trees(trees, _lay_out_trees(_rows_of_blocks(bare, trees), False, notify))
    if trees.empty:
        raise RipemapError(NO_FEATURES)
    trees["variety"] = varieties_of(trees, rows, blocks, varieties, notify)
    naming.name_trees(_unify_spelling(trees), notify)
    return trees


def _unify_spelling(trees: pd.DataFrame) -> pd.DataFrame:
    for column in ("block", "row"):
        trees[column] = naming.one_spelling(trees[column])
    return trees


def _concat_trees(trees: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    if trees.empty or more.empty:
        return trees if more.empty else more.reset_index(drop=True)
    return pd.concat([trees, more.astype(trees.dtypes)], ignore_index=True)


def _inherit(
    children: pd.DataFrame, parents: pd.DataFrame, columns: list[str], within_m: float
) -> None:
    """Fill a feature's empty columns from the row or block that it lies in."""
    if len(children) and len(parents):
        theirs = parents.reindex(parents_of(children, parents, within_m))
        for column in columns:
            children[column] = filled(children[column], theirs[column])


def _bare_rows(rows: pd.DataFrame, points: pd.DataFrame, notify: Notify) -> pd.DataFrame:
    """Give the lines that have no tree points, and so need trees laid out."""
    if points.empty or rows.empty:
        return rows
    on_row, near_row = (parents_of(points, rows, reach) for reach in (ON_ROW_M, NEAR_ROW_M))
    # Trees in another block's rows do not stand in for this one's.
    near = near_row[
        points.block.fillna("").to_numpy() == rows.block.fillna("").to_numpy()[near_row]
    ]
    bare = rows[~rows.index.isin([*on_row, *near])]
    are_rows = named_with(bare, ROW_WORDS) | bare.tree_spacing.notna() | (on_row >= 0).any()
    why = "a line with no trees on it, and no tree_spacing or name that makes it a row"
    bare = leave_out(bare, ~are_rows, why, notify)
    if len(bare):
        notify(f"laid out trees on rows that have no tree points: {describe_features(bare)}")
        used = set(zip(points.block.fillna(""), points.row, strict=True))
        clash = [key in used for key in zip(bare.block.fillna(""), bare.row, strict=True)]
        bare.loc[clash, "row"] += " (line)"
    return bare


def _bare_blocks(
    blocks: pd.DataFrame, rows: pd.DataFrame, trees: pd.DataFrame, notify: Notify
) -> pd.DataFrame:
    """Give the outlines that have neither trees nor rows, and can be laid out."""
    if blocks.empty:
        return blocks
    block_of = parents_of(trees, blocks, ON_ROW_M)
    has_points = blocks.index.isin(block_of[trees.dimension == 0])
    inside = np.bincount(parents_of(trees, blocks, 0) + 1, minlength=len(blocks) + 1)[1:]
    has_rows = blocks.index.isin(parents_of(rows, blocks, 0)) | (inside >= FEWEST_IN_BLOCK)
    bare = roles.without_boundaries(blocks, ~has_points & ~has_rows, notify)
    if trees.empty and bare.row_spacing.isna().any():
        raise RipemapError(f"has only outlines, so it needs {NEEDS_SPACING}")
    why = f"an outline with no trees or rows in it; to be laid out, it needs {NEEDS_SPACING}"
    bare = leave_out(bare, bare.row_spacing.isna(), why, notify)
    if len(bare) and len(trees):
        notify(f"laid out rows in blocks that have only an outline: {listed(bare.block)}")
    return bare


def _rows_of_blocks(blocks: pd.DataFrame, trees: pd.DataFrame) -> pd.DataFrame:
    """Fill outlines with rows. A block in several parts numbers its rows straight through."""
    used = set(zip(trees.block, trees.row, strict=True)) if len(blocks) else set()
    owners, names, lines = [], [], []
    for index, block in blocks.iterrows():
        bearing = None if np.isnan(block.row_bearing) else block.row_bearing
        numbers = map(str, count(1))
        for line in rows_in_outline(block.geometry, block.row_spacing, bearing):
            name = next(number for number in numbers if (block.block, number) not in used)
            used.add((block.block, name))
            owners.append(index)
            names.append(name)
            lines.append(line)
    return blocks.loc[owners].assign(row=names, geometry=lines, tree_count=np.nan)


def _lay_out_trees(rows: pd.DataFrame, drawn: bool, notify: Notify) -> pd.DataFrame:
    """Lay out trees along rows, by their spacing or count. `drawn` rows are the map's own lines."""
    if rows.empty:
        return rows
    # A row in several lines has one count for them all.
    counted = rows.tree_count.where((rows.tree_count > 1) & ~rows.feature.duplicated(keep=False))
    spacings = rows.tree_spacing.fillna(shapely.length(rows.geometry) / (counted - 1))
    if spacings.isna().any():
        notify(
            f"trees are taken to be {DEFAULT_TREE_SPACING_M:g} m apart; `ripemap map "
            "--tree-spacing` sets that"
        )
    spacings = spacings.fillna(DEFAULT_TREE_SPACING_M).to_numpy()
    return trees_on_rows(rows, spacings, np.full(len(rows), drawn))
