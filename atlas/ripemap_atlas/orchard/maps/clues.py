"""Read the clues to what a map's feature is: its name, its columns, and the shape it lies in.

Shapes are in metres. The distances are judgements.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.geometry.arrays import Indices
from ripemap_atlas.orchard.variety_names import words_of

ON_ROW_M = 1.0
# A handheld GPS may put a tree or a post this far from its row's line.
NEAR_ROW_M = 5.0


def parents_of(children: pd.DataFrame, parents: pd.DataFrame, within_m: float) -> Indices:
    """Give each shape's nearest row, or the smallest outline around its middle, or else -1."""
    found = np.full(len(children), -1)
    if len(children) and len(parents):
        middles = shapely.centroid(children.geometry.to_numpy())
        child, parent = shapely.STRtree(parents.geometry).query_nearest(middles, within_m + 1e-6)
        # Where a child has several, the last one written stays.
        order = np.lexsort((-parent, -shapely.area(parents.geometry.to_numpy())[parent]))
        found[child[order]] = parent[order]
    return found


def named_with(features: pd.DataFrame, words: frozenset[str]) -> np.ndarray:
    """Say whether each feature's name or innermost folder has one of the words."""
    return match_names(features["name"], words.intersection) | match_names(
        innermost_folders(features), words.intersection
    )


def innermost_folders(features: pd.DataFrame) -> pd.Series:
    return features.folders.map(lambda folders: folders[-1] if folders else "").astype(object)


def stems_of(names: pd.Series) -> pd.Series:
    """Strip names of their numbers, so that a million tree ids come down to a few stems."""
    return names.fillna("").astype(str).str.replace(r"\d+", " ", regex=True)


def match_names(names: pd.Series, test: Callable[[frozenset[str]], object]) -> np.ndarray:
    """Say whether the set of words in each name passes a test. Numbers are ignored."""
    codes, stems = pd.factorize(stems_of(names))
    return np.array([bool(test(frozenset(words_of(stem)))) for stem in stems], bool)[codes]


def have_tree_columns(features: pd.DataFrame) -> np.ndarray:
    """Say whether each feature has a value that a landmark would not, such as a variety."""
    return features[["plant_id", "row", "variety", "position"]].notna().any(axis=1).to_numpy()
