"""Find the points of a map that are not trees, such as pins, posts and signs.

Shapes are in metres. The limits here are judgements, and were not tuned on data.
"""

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.orchard.maps.clues import (
    NEAR_ROW_M,
    ON_ROW_M,
    have_tree_columns,
    innermost_folders,
    match_names,
    named_with,
    parents_of,
    stems_of,
)
from ripemap_atlas.orchard.maps.folders import TREE_WORDS, is_generic
from ripemap_atlas.orchard.maps.notices import Notify, describe_features
from ripemap_atlas.orchard.rows import median_spacing
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.orchard.variety_names import words_of

FEWEST_TREES = 5
WIDEST_SPACING_M = 30.0
USUAL_SPACING_M = 6.0
CLOSE_SPACING_M = 2.5
WIDEST_CROWN_M2 = 50.0


def are_strays(points: pd.DataFrame, varieties: Varieties) -> np.ndarray:
    """Flag points that stand apart from the trees, and are unlike them in name or in layer."""
    if len(points) < FEWEST_TREES - 1:
        return np.zeros(len(points), bool)
    numbered = points["name"].astype(str).str.contains(r"\d").to_numpy()
    unlike = points["name"].notna().to_numpy() & ~numbered & (numbered.mean() > 0.5)
    layers = innermost_folders(points)
    of_trees = layers.isin(
        [name for name in layers.unique() if is_generic(name) and TREE_WORDS & {*words_of(name)}]
    ).to_numpy()
    if of_trees.mean() > 0.5:
        unlike |= ~of_trees
    unlike &= ~have_tree_columns(points) & ~match_names(points["name"], TREE_WORDS.intersection)
    for n in np.flatnonzero(unlike):
        unlike[n] = not varieties.named_in(f"{points['name'][n]}, {layers[n]}")
    if not unlike.any() or (~unlike).sum() < 2:
        return np.zeros(len(points), bool)
    xy = shapely.get_coordinates(points.geometry)
    spacing = median_spacing(xy[~unlike])
    distance = cKDTree(xy[~unlike]).query(xy)[0]
    # Another layer's points may be a second block, or replants in the gaps of the rows.
    planted = np.zeros(len(points), bool)
    for own in points[unlike].groupby("layer").groups.values():
        planted[own] = len(own) >= FEWEST_TREES and median_spacing(xy[own]) < 2 * spacing
    return unlike & ~planted & ((distance > 2 * spacing) | (distance < spacing / 2))


def are_pins(
    points: pd.DataFrame, rows: pd.DataFrame, blocks: pd.DataFrame, notify: Notify
) -> np.ndarray:
    """Flag the points that are too few or sparse to be the trees of a map's lines or outlines."""
    xy = shapely.get_coordinates(points.geometry)
    trees = points[["plant_id", "position"]].notna().any(axis=1).to_numpy()
    # "Tree 12" is one of the orchard's trees, but "Big oak tree" is a pin.
    numbered = points["name"].astype(str).str.contains(r"\d").to_numpy()
    trees |= named_with(points, TREE_WORDS) & (numbered | points["name"].isna().to_numpy())
    markers = _mark_row_ends(points, rows) & ~trees
    row_of = parents_of(points, rows, ON_ROW_M)
    for row, own in points.groupby(row_of).indices.items():
        if row >= 0 and len(own) > 1:
            trees[own] |= rows.geometry[row].length < WIDEST_SPACING_M * len(own)
    loose = np.flatnonzero((row_of < 0) & ~markers)
    with_rows = set(parents_of(rows, blocks, 0))
    block_of = parents_of(points.iloc[loose], blocks, ON_ROW_M)
    for block, members in pd.Series(loose).groupby(block_of):
        own = members.to_numpy()
        row_spacing = blocks.row_spacing[block] if block >= 0 else np.nan
        is_crown = block >= 0 and blocks.geometry[block].area < WIDEST_CROWN_M2
        nothing_else = block >= 0 and block not in with_rows and np.isnan(row_spacing)
        if is_crown or _look_planted(points.iloc[own], row_spacing):
            trees[own] = True
        elif nothing_else and len(own) > 1 and not trees[own].any():
            trees[own] = True
            listing = describe_features(points.iloc[own])
            notify(f"took a few scattered points for a block's trees: {listing}")
    trees &= ~markers
    if trees.sum() > 1 and not trees.all():
        # A few trees may stand just off their line or outline.
        trees |= cKDTree(xy[trees]).query(xy)[0] <= max(4 * median_spacing(xy[trees]), NEAR_ROW_M)
    return ~trees


def _mark_row_ends(points: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """Flag points such as end posts and signs, where a row has no others."""
    markers = np.zeros(len(points), bool)
    for row, own in points.groupby(parents_of(points, rows, NEAR_ROW_M)).indices.items():
        if row >= 0 and len(own) <= 2 and rows.geometry[row].length > USUAL_SPACING_M:
            line, places = rows.geometry[row], points.geometry.to_numpy()[own]
            along = shapely.line_locate_point(line, places)
            from_end = np.minimum(along, line.length - along)
            one_each = len(own) == 1 or np.ptp(along) > line.length / 2
            markers[own] = one_each and (from_end <= ON_ROW_M).all()
    return markers


def _look_planted(points: pd.DataFrame, row_spacing_m: float) -> bool:
    """Say whether points stand as closely as trees. Few or unlike points must stand closer."""
    if len(points) < 2:
        return False
    if len(points) >= FEWEST_TREES:
        widest = np.fmin(2 * row_spacing_m, WIDEST_SPACING_M)
    else:
        widest = USUAL_SPACING_M if stems_of(points["name"]).nunique() == 1 else CLOSE_SPACING_M
    return bool(median_spacing(shapely.get_coordinates(points.geometry)) <= widest)
