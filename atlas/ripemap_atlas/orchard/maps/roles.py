"""Decide which of a map's shapes are trees, rows and blocks, and leave out the rest.

Shapes are in metres. The limits here are judgements, and were not tuned on data.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.orchard.maps.clues import (
    ON_ROW_M,
    have_tree_columns,
    innermost_folders,
    match_names,
    parents_of,
    stems_of,
)
from ripemap_atlas.orchard.maps.folders import BLOCK_WORDS, ROW_WORDS, TREE_WORDS
from ripemap_atlas.orchard.maps.notices import Notify, describe_features, leave_out
from ripemap_atlas.orchard.maps.stray_points import are_pins, are_strays
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.orchard.variety_names import word_set

LARGEST_BUILDING_M2 = 1000.0
SAME_TREE_M = 0.1
ORCHARD_WORDS = TREE_WORDS | ROW_WORDS | BLOCK_WORDS
LANDMARKS = word_set(
    "shed pump pumphouse barn house farmhouse office workshop packhouse building garage yard gate "
    "entrance parking toilet well bore tank pond dam reservoir valve hydrant station sensor "
    "road driveway track fence pipe pipeline mainline ditch drain creek windbreak hedge shelterbelt"
)
LANDMARK_KINDS = word_set("farm main access old new packing machine water irrigation weather the")
OTHER_LAYERS = word_set(
    "roads gates pumps fences pipes pipelines irrigation drainage drains buildings sheds wells "
    "valves sensors traps infrastructure landmarks labels windbreaks hedges contours"
)
LAYER_KINDS = word_set("and feature soil moisture line lines point points")
BOUNDARY_WORDS = word_set("boundary farm property perimeter estate")


class MapShapes(NamedTuple):
    """A map's features by role: tree points, row lines and block outlines."""

    points: pd.DataFrame
    rows: pd.DataFrame
    blocks: pd.DataFrame


def split_by_role(features: pd.DataFrame, varieties: Varieties, notify: Notify) -> MapShapes:
    """Sort a map's features into trees, rows and blocks, and report those left out.

    Lines and outlines get a `number`, their place among those in the file.
    """
    features = _close_rings(features, notify)
    features["dimension"] = shapely.get_dimensions(features.geometry)
    features["number"] = (features.groupby("dimension").cumcount() + 1).astype(str).astype(object)
    features = leave_out(
        features, _are_labels(features), "a point that only labels a shape", notify
    )
    features = leave_out(features, _are_copies(features), "a repeat of another", notify)
    landmarks = _are_landmarks(features, notify)
    if not landmarks.all():
        why = "unused, since by its name or layer it is no tree, row or block"
        features = leave_out(features, landmarks, why, notify)
    points, rows, blocks = (
        features[features.dimension == n].reset_index(drop=True) for n in range(3)
    )
    rows = leave_out(rows, shapely.length(rows.geometry) == 0, "a line of no length", notify)
    blocks["geometry"] = shapely.make_valid(blocks.geometry.to_numpy(), method="structure")
    blocks = leave_out(
        blocks, shapely.area(blocks.geometry) < 0.01, "an outline with no area", notify
    )
    pins = are_strays(points, varieties)
    if len(points) and (len(rows) or len(blocks)):
        pins |= are_pins(points, rows, blocks, notify)
    points = leave_out(points, pins, "unused, since it seems a pin and not a tree", notify)
    return MapShapes(points, rows, blocks)


def without_boundaries(blocks: pd.DataFrame, bare: np.ndarray, notify: Notify) -> pd.DataFrame:
    """Give the outlines to lay trees in, less any drawn around blocks, with inner ones cut out.

    `bare` marks the outlines that have no trees or rows of their own.
    """
    shapes = blocks.geometry.to_numpy().copy()
    index, is_boundary = shapely.STRtree(shapes), np.zeros(len(blocks), bool)
    named = match_names(blocks["name"], lambda words: bool(words & BOUNDARY_WORDS))
    for n in np.flatnonzero(bare):
        outer = blocks.geometry[n]
        others = index.geometries[index.query(outer, "intersects")]
        areas = shapely.area(others)
        inside = shapely.area(shapely.intersection(others, outer)) > 0.9 * areas
        inner = others[inside & (areas < outer.area)]
        if len(inner):
            is_boundary[n] = named[n] or len(inner) > 1 or inner[0].area > outer.area / 2
            shapes[n] = outer.difference(shapely.union_all(inner))
    why = "a boundary around other outlines"
    return leave_out(blocks.assign(geometry=shapes)[bare], is_boundary[bare], why, notify)


def _close_rings(features: pd.DataFrame, notify: Notify) -> pd.DataFrame:
    """Turn lines that close on themselves into outlines."""
    shapes = features.geometry.to_numpy().copy()
    rings = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
    if rings.any():
        listing = describe_features(features[rings])
        notify(f"took lines that close on themselves for outlines: {listing}")
        shapes[rings] = [shapely.Polygon(ring.coords) for ring in shapes[rings]]
    return features.assign(geometry=shapes)


def _are_labels(features: pd.DataFrame) -> pd.Series:
    """Flag points that share a feature with a line or outline, or the name of one they touch."""
    is_point = features.dimension == 0
    if is_point.all():
        return ~is_point
    points = is_point.groupby(features.feature).transform("sum")
    labels = is_point & (points <= (~is_point).groupby(features.feature).transform("sum"))
    named = features[features["name"].notna() & ~features["name"].astype(str).str.isdecimal()]
    pairs = named[named.dimension == 0].reset_index().merge(named[named.dimension > 0], on="name")
    pairs = pairs[shapely.dwithin(pairs.geometry_x, pairs.geometry_y, ON_ROW_M)]
    # Many points with their block's name are its trees.
    labels[pairs["index"][~pairs.feature_y.duplicated(keep=False)]] = True
    return labels


def _are_copies(features: pd.DataFrame) -> np.ndarray:
    """Flag shapes that are in the file twice, and layers that repeat an earlier one's trees."""
    is_point = (features.dimension == 0).to_numpy()
    keys = pd.DataFrame(
        {"shape": shapely.to_wkb(features.geometry), "id": features.tree_id.where(is_point, "")}
    )
    copies = (keys.duplicated() & keys.id.notna()).to_numpy(copy=True)
    points = features[is_point]
    if points.layer.nunique() > 1:
        xy = shapely.get_coordinates(points.geometry)
        one, other = cKDTree(xy).query_pairs(SAME_TREE_M, output_type="ndarray").T
        layer, again = points.layer.to_numpy(), np.zeros(len(points), bool)
        again[other[layer[one] < layer[other]]] = True
        copies[is_point] |= again & (pd.Series(again).groupby(layer).transform("mean") > 0.5)
    return copies


def _are_landmarks(features: pd.DataFrame, notify: Notify) -> np.ndarray:
    """Flag sheds, roads and the like, by their names or the names of their layers."""

    names, layers = features["name"], innermost_folders(features)
    stems = stems_of(names)
    # A row is seldom named after a landmark, but a block or a tree may well be.
    by_name = np.where(
        features.dimension == 1,
        match_names(names, lambda words: words & LANDMARKS and not words & ORCHARD_WORDS),
        match_names(names, lambda words: words & LANDMARKS and words <= LANDMARKS | LANDMARK_KINDS),
    )
    # Names such as "Barn-1-1" and "Track 2", among others like them, count trees or rows.
    alike = stems.groupby([stems, features.dimension]).transform("size").to_numpy()
    by_name &= (alike < 3) | (features.dimension == 2).to_numpy()
    by_layer = match_names(
        layers,
        lambda words: (
            words & OTHER_LAYERS
            and words <= OTHER_LAYERS | LANDMARKS | LANDMARK_KINDS | LAYER_KINDS
        ),
    )
    found = (by_name | by_layer) & ~have_tree_columns(features) & features.block.isna().to_numpy()
    # An outline called "Barn" with trees or rows in it is a block.
    outlines = np.flatnonzero(found & (features.dimension == 2))
    parents = parents_of(features[~found & (features.dimension < 2)], features.iloc[outlines], 0)
    found[outlines[parents[parents >= 0]]] = False
    # An empty outline is a block too, unless it is small or its name says more.
    areas = pd.Series(shapely.area(features.geometry.to_numpy()))
    largest = np.fmin(LARGEST_BUILDING_M2, areas[~found & (areas > 0)].median() / 2)
    one_word = match_names(names, lambda words: len(words) == 1 and "shed" not in words)
    if (doubtful := found & ~by_layer & one_word & (areas > largest).to_numpy()).any():
        notify(
            f"took these for blocks, whatever their names: {describe_features(features[doubtful])}"
        )
    found &= ~doubtful
    return found
