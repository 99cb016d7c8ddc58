"""Decide which of a map's shapes are trees, rows and blocks, and leave out the rest.

Shapes are in metres. The limits here are judgements, and were not tuned on data.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.geometry.arrays import Floats, Indices
from ripemap_atlas.orchard.maps.folders import BLOCK_WORDS, ROW_WORDS, TREE_WORDS, is_generic
from ripemap_atlas.orchard.maps.notices import Tell, called, leave_out
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.orchard.variety_names import word_set, words_of

ON_ROW_M = 1.0
# A handheld GPS may put a tree or a post this far from its row's line.
NEAR_ROW_M = 5.0
FEWEST_TREES = 5
WIDEST_SPACING_M = 30.0
USUAL_SPACING_M = 6.0
CLOSE_SPACING_M = 2.5
LARGEST_BUILDING_M2 = 1000.0
WIDEST_CROWN_M2 = 50.0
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


def split(
    features: pd.DataFrame, varieties: Varieties, tell: Tell
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The tree points, the row lines and the block outlines.

    Lines and outlines get a `number`, their place among those in the file.
    """
    features = _close_rings(features, tell)
    features["dimension"] = shapely.get_dimensions(features.geometry)
    features["number"] = (features.groupby("dimension").cumcount() + 1).astype(str).astype(object)
    features = leave_out(features, _are_labels(features), "a point that only labels a shape", tell)
    features = leave_out(features, _are_copies(features), "a repeat of another", tell)
    landmarks = _are_landmarks(features, tell)
    if not landmarks.all():
        why = "unused, since by its name or layer it is no tree, row or block"
        features = leave_out(features, landmarks, why, tell)
    points, rows, blocks = (
        features[features.dimension == n].reset_index(drop=True) for n in range(3)
    )
    rows = leave_out(rows, shapely.length(rows.geometry) == 0, "a line of no length", tell)
    blocks["geometry"] = shapely.make_valid(blocks.geometry.to_numpy(), method="structure")
    blocks = leave_out(
        blocks, shapely.area(blocks.geometry) < 0.01, "an outline with no area", tell
    )
    pins = _are_strays(points, varieties)
    if len(points) and (len(rows) or len(blocks)):
        pins |= _are_pins(points, rows, blocks, tell)
    return (
        leave_out(points, pins, "unused, since it seems a pin and not a tree", tell),
        rows,
        blocks,
    )


def parents_of(children: pd.DataFrame, parents: pd.DataFrame, within_m: float) -> Indices:
    """For each shape, the nearest row or the smallest outline around its middle, or else -1."""
    found = np.full(len(children), -1)
    if len(children) and len(parents):
        middles = shapely.centroid(children.geometry.to_numpy())
        child, parent = shapely.STRtree(parents.geometry).query_nearest(middles, within_m + 1e-6)
        # Where a child has several, the last one written stays.
        order = np.lexsort((-parent, -shapely.area(parents.geometry.to_numpy())[parent]))
        found[child[order]] = parent[order]
    return found


def without_boundaries(blocks: pd.DataFrame, bare: np.ndarray, tell: Tell) -> pd.DataFrame:
    """The `bare` outlines, less any drawn around blocks, and with inner outlines cut out."""
    shapes = blocks.geometry.to_numpy().copy()
    index, is_boundary = shapely.STRtree(shapes), np.zeros(len(blocks), bool)
    named = _named(blocks["name"], lambda words: bool(words & BOUNDARY_WORDS))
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
    return leave_out(blocks.assign(geometry=shapes)[bare], is_boundary[bare], why, tell)


def say_they_are(features: pd.DataFrame, words: frozenset[str]) -> np.ndarray:
    """Whether each feature's name or innermost folder has one of the words."""
    return _named(features["name"], words.intersection) | _named(
        _innermost(features), words.intersection
    )


def _innermost(features: pd.DataFrame) -> pd.Series:
    return features.folders.map(lambda folders: folders[-1] if folders else "").astype(object)


def stems_of(names: pd.Series) -> pd.Series:
    """The names without their numbers, so that a million tree ids come down to a few."""
    return names.fillna("").astype(str).str.replace(r"\d+", " ", regex=True)


def _named(names: pd.Series, test: Callable[[frozenset[str]], object]) -> np.ndarray:
    codes, stems = pd.factorize(stems_of(names))
    return np.array([bool(test(frozenset(words_of(stem)))) for stem in stems], bool)[codes]


def _close_rings(features: pd.DataFrame, tell: Tell) -> pd.DataFrame:
    shapes = features.geometry.to_numpy().copy()
    rings = shapely.is_closed(shapes) & (shapely.get_num_points(shapes) > 3)
    if rings.any():
        tell(f"took lines that close on themselves for outlines: {called(features[rings])}")
        shapes[rings] = [shapely.Polygon(ring.coords) for ring in shapes[rings]]
    return features.assign(geometry=shapes)


def _are_labels(features: pd.DataFrame) -> pd.Series:
    """Points in one feature with a line or an outline, or with the name of one that they touch."""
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
    """Shapes that are in the file twice, and layers that hold the trees of an earlier one."""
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


def _have_tree_columns(features: pd.DataFrame) -> np.ndarray:
    return features[["plant_id", "row", "variety", "position"]].notna().any(axis=1).to_numpy()


def _are_landmarks(features: pd.DataFrame, tell: Tell) -> np.ndarray:
    """Sheds, roads and the like, by their names or the names of their layers."""

    names, layers = features["name"], _innermost(features)
    stems = stems_of(names)
    # A row is seldom named after a landmark, but a block or a tree may well be.
    by_name = np.where(
        features.dimension == 1,
        _named(names, lambda words: words & LANDMARKS and not words & ORCHARD_WORDS),
        _named(names, lambda words: words & LANDMARKS and words <= LANDMARKS | LANDMARK_KINDS),
    )
    # Names such as "Barn-1-1" and "Track 2", among others like them, count trees or rows.
    alike = stems.groupby([stems, features.dimension]).transform("size").to_numpy()
    by_name &= (alike < 3) | (features.dimension == 2).to_numpy()
    by_layer = _named(
        layers,
        lambda words: (
            words & OTHER_LAYERS
            and words <= OTHER_LAYERS | LANDMARKS | LANDMARK_KINDS | LAYER_KINDS
        ),
    )
    found = (by_name | by_layer) & ~_have_tree_columns(features) & features.block.isna().to_numpy()
    # An outline called "Barn" with trees or rows in it is a block.
    outlines = np.flatnonzero(found & (features.dimension == 2))
    parents = parents_of(features[~found & (features.dimension < 2)], features.iloc[outlines], 0)
    found[outlines[parents[parents >= 0]]] = False
    # So may an empty one be, unless it is small or its name says more.
    areas = pd.Series(shapely.area(features.geometry.to_numpy()))
    largest = np.fmin(LARGEST_BUILDING_M2, areas[~found & (areas > 0)].median() / 2)
    one_word = _named(names, lambda words: len(words) == 1 and "shed" not in words)
    if (doubtful := found & ~by_layer & one_word & (areas > largest).to_numpy()).any():
        tell(f"took these for blocks, whatever their names: {called(features[doubtful])}")
    found &= ~doubtful
    return found


def _are_strays(points: pd.DataFrame, varieties: Varieties) -> np.ndarray:
    """Points that stand apart from the trees, and are unlike them in name or in layer."""
    if len(points) < FEWEST_TREES - 1:
        return np.zeros(len(points), bool)
    numbered = points["name"].astype(str).str.contains(r"\d").to_numpy()
    unlike = points["name"].notna().to_numpy() & ~numbered & (numbered.mean() > 0.5)
    layers = _innermost(points)
    of_trees = layers.isin(
        [name for name in layers.unique() if is_generic(name) and TREE_WORDS & {*words_of(name)}]
    ).to_numpy()
    if of_trees.mean() > 0.5:
        unlike |= ~of_trees
    unlike &= ~_have_tree_columns(points) & ~_named(points["name"], TREE_WORDS.intersection)
    for n in np.flatnonzero(unlike):
        unlike[n] = not varieties.named_in(f"{points['name'][n]}, {layers[n]}")
    if not unlike.any() or (~unlike).sum() < 2:
        return np.zeros(len(points), bool)
    xy = shapely.get_coordinates(points.geometry)
    spacing = _spacing_m(xy[~unlike])
    distance = cKDTree(xy[~unlike]).query(xy)[0]
    # Another layer's points may be a second block, or replants in the gaps of the rows.
    planted = np.zeros(len(points), bool)
    for own in points[unlike].groupby("layer").groups.values():
        planted[own] = len(own) >= FEWEST_TREES and _spacing_m(xy[own]) < 2 * spacing
    return unlike & ~planted & ((distance > 2 * spacing) | (distance < spacing / 2))


def _spacing_m(xy: Floats) -> float:
    return float(np.median(cKDTree(xy).query(xy, k=2)[0][:, 1]))


def _are_pins(
    points: pd.DataFrame, rows: pd.DataFrame, blocks: pd.DataFrame, tell: Tell
) -> np.ndarray:
    """On a map with lines or outlines, the points that are too few or sparse to be its trees."""
    xy = shapely.get_coordinates(points.geometry)
    trees = points[["plant_id", "position"]].notna().any(axis=1).to_numpy()
    # "Tree 12" is one of the orchard's trees, but "Big oak tree" is a pin.
    numbered = points["name"].astype(str).str.contains(r"\d").to_numpy()
    trees |= say_they_are(points, TREE_WORDS) & (numbered | points["name"].isna().to_numpy())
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
            tell(f"took a few scattered points for a block's trees: {called(points.iloc[own])}")
    trees &= ~markers
    if trees.sum() > 1 and not trees.all():
        # A few trees may stand just off their line or outline.
        trees |= cKDTree(xy[trees]).query(xy)[0] <= max(4 * _spacing_m(xy[trees]), NEAR_ROW_M)
    return ~trees


def _mark_row_ends(points: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """Points such as end posts and signs, where a row has no others."""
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
    """Whether some points stand as trees do. The fewer and less alike they are, the closer."""
    if len(points) < 2:
        return False
    if len(points) >= FEWEST_TREES:
        widest = np.fmin(2 * row_spacing_m, WIDEST_SPACING_M)
    else:
        widest = USUAL_SPACING_M if stems_of(points["name"]).nunique() == 1 else CLOSE_SPACING_M
    return bool(_spacing_m(shapely.get_coordinates(points.geometry)) <= widest)
