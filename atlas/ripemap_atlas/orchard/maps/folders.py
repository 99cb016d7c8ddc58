"""Take blocks and rows from the names of a map's folders, layers and sheets."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import cKDTree

from ripemap_atlas.orchard.maps.notices import Notify, listed
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.orchard.variety_names import word_set, words_of

TREE_WORDS = word_set("tree trees vine vines plant plants")
ROW_WORDS = word_set("row rows reihe fila rang rij")
BLOCK_WORDS = word_set("block blocks parcel parcels plot plots field fields")
# A name of these words alone says what kind of thing a folder holds, and not where.
GENERIC_WORDS = (TREE_WORDS | ROW_WORDS | BLOCK_WORDS) | word_set(
    "my temporary places untitled layer folder map project new point points waypoints placemarks "
    "pins features lines paths polygons outlines sheet data export apple pear all kml kmz csv shp"
)
ROW_NAME = re.compile(
    r"(?i)(?:(?P<block>.*?)[\s,_/-]+)?(?P<word>row|reihe|fila|rang|rij|r)[\s_#.-]*"
    r"(\d+[a-z]?|(?<=\s)[a-z])\b(?!\s*(-|to|and|&)\s*\d).*"
)
YEAR = re.compile(r"(19|20)\d\d")
WIDEST_ROW_M = 1.5
# Below this share of nearest neighbours in the same folder, folders are kinds and not places.
APART_SHARE = 0.8


def is_generic(name: str) -> bool:
    """Say whether a name, such as "Untitled layer" or "trees_2026", names no block."""
    words = words_of(name)
    numbers = [word for word in words if word.isdecimal() and not YEAR.fullmatch(word)]
    letters = {word for word in words if not word.isdecimal()}
    numbered = numbers and letters & (BLOCK_WORDS | ROW_WORDS)
    return bool(letters) and not numbered and letters <= GENERIC_WORDS


def is_only_a_variety(name: str, varieties: Varieties) -> bool:
    """Say whether a name, such as "Galas" or "Fuji trees", gives no more than a variety."""
    rest = "".join(word for word in words_of(name) if word not in TREE_WORDS)
    variety = "".join(words_of(varieties.named_in(name) or ""))
    return bool(variety) and rest in (variety, variety + "s")


def fill_from_folders(features: pd.DataFrame, varieties: Varieties, notify: Notify) -> None:
    """Fill the empty blocks and rows of some trees, or some row lines, from their folders."""
    if features.empty:
        return
    in_kml = features.is_folder.all()
    have_ids = (features.dimension == 0).all() and features.tree_id.notna().all()
    # A layer's name is weak evidence, and must not change the ids that are made from blocks.
    if not in_kml and not (features.layer.nunique() > 1 and (have_ids or _rows_repeat(features))):
        return
    rows, places = {}, {}
    for folders, own in features.groupby("folders", sort=False):
        names = list(folders)
        if names and _is_row(names[-1], own):
            rows[folders] = names.pop()
            if found := ROW_NAME.fullmatch(rows[folders]):
                names.append(found["block"])
        places[folders] = tuple(name for name in names if name and not is_generic(name))
    names_of = _block_names(places, varieties)
    blocks = features.folders.map(names_of.get).astype(object)
    if len(set(names_of.values())) > 1:
        blocks = _lying_apart(features, blocks)
    else:
        # One folder for everything is usually just the map's name.
        called_block = BLOCK_WORDS.intersection(words_of(blocks.iloc[0] or ""))
        holds_rows = any(len(folders) > 2 for folders in rows)
        blocks = blocks if (called_block and have_ids) or holds_rows else blocks.iloc[:0]
    for column, found in (("block", blocks), ("row", features.folders.map(rows.get))):
        found = found.dropna()
        found = found[features[column][found.index].isna()]
        if len(found):
            features.loc[found.index, column] = found
            notify(f"took {column}s from the names of folders or layers: {listed(found.unique())}")


def _rows_repeat(features: pd.DataFrame) -> bool:
    """Say whether two layers share a row's name, which shows that they are different blocks."""
    named = features[features.row.notna() & features.block.isna()]
    return bool((named.groupby("row").layer.nunique() > 1).any())


def _is_row(name: str, own: pd.DataFrame) -> bool:
    """Say whether a folder is one row. "R7" or "7" may be a block, so its trees must be in line."""
    found = ROW_NAME.fullmatch(name)
    if found and len(found["word"]) > 1:
        return True
    if not found and not name.isdecimal():
        return False
    envelope = shapely.oriented_envelope(shapely.GeometryCollection(list(own.geometry)))
    return bool(2 * envelope.area <= WIDEST_ROW_M * envelope.length)


def _block_names(
    places: dict[tuple[str, ...], tuple[str, ...]], varieties: Varieties
) -> dict[tuple[str, ...], str | None]:
    """Name each folder's block: the innermost name, with those around it where two are alike."""
    distinct = set(places.values())
    shared = 0
    while len(distinct) > 1 and len({place[shared : shared + 1] for place in distinct}) == 1:
        shared += 1
    paths = {}
    for folders, place in places.items():
        own = place[shared:]
        paths[folders] = tuple(n for n in own if not is_only_a_variety(n, varieties)) or own
    uses = Counter(path[-1:] for path in set(paths.values()))
    return {
        folders: " ".join(path if uses[path[-1:]] > 1 else path[-1:]) or None
        for folders, path in paths.items()
    }


def _lying_apart(features: pd.DataFrame, blocks: pd.Series) -> pd.Series:
    """Give the trees' blocks, keeping only those that have ground of their own.

    Trees in a folder such as "Pollinisers" join the block that they stand in.
    """
    if features.dimension.any():
        return blocks
    xy = shapely.get_coordinates(features.geometry)
    block, kept = pd.factorize(blocks.fillna(""))[0], np.arange(len(xy))
    while len(np.unique(block[kept])) > 1:
        index = cKDTree(xy[kept])
        nearest = kept[index.query(xy[kept], k=2)[1][:, 1]]
        shares = pd.Series(block[nearest] == block[kept]).groupby(block[kept]).mean()
        if shares.min() >= APART_SHARE:
            found = blocks.iloc[kept[index.query(xy)[1]]].set_axis(blocks.index)
            return blocks.where(np.isin(block, shares.index), found)
        kept = kept[block[kept] != shares.idxmin()]
    return blocks.iloc[:0]
