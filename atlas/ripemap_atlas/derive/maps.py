"""Give an orchard its map, its variety rules and the month in which its season starts."""

import hashlib
import warnings

import pandas as pd

from ripemap_atlas.derive.field_records import update_holds
from ripemap_atlas.derive.seasons import refresh_orchard
from ripemap_atlas.orchard.map_changes import MapChanges, compare_maps, is_same_place
from ripemap_atlas.orchard.varieties import Varieties
from ripemap_atlas.records import MAP_COLUMNS
from ripemap_atlas.store import field_records, maps, photos, surveys
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted

# A drone flies within this distance of the trees that it photographs.
FLOWN_OVER_M = 30.0


class AnotherPlaceError(RipemapError):
    """A map is not of the orchard whose map it would replace."""


def save_map(
    atlas: Store, orchard: str, table: pd.DataFrame, any_place: bool = False
) -> MapChanges | None:
    """Store a map, and queue every photo again. Returns what changed, if it replaces a map.

    Picks, counts and readings move to the ids that their trees now have. If some lose their tree,
    the holds stay as they are. Unless `any_place` is set, a map of another place is refused.
    """
    table = table[MAP_COLUMNS].reset_index(drop=True)
    digest = hashlib.sha256(pd.util.hash_pandas_object(table, index=False).to_numpy()).hexdigest()
    with atlas.writing():
        atlas.lock_orchards(orchard)
        if maps.edition(atlas, orchard)[0] == digest:
            return None
        old = maps.map_table(atlas, orchard)
        if old.empty:
            maps.replace_map(atlas, orchard, table, digest)
            return None
        if not (any_place or is_same_place(old, table) or _mends_wrong_map(atlas, orchard, table)):
            raise AnotherPlaceError(
                f"is of another place than the map that {atlas.address} has for {orchard!r}. For "
                "another orchard, give it a name of its own with --orchard-name. If the stored map "
                "is wrong, replace it with `ripemap align --orchard MAP --replace-map`"
            )
        changes = compare_maps(old, table)
        maps.replace_map(atlas, orchard, table, digest)
        recorded = field_records.recorded_trees(atlas, orchard)
        if orphans := sorted(recorded.intersection(changes.lost_ids)):
            warnings.warn(
                f"Picks, counts or readings of {counted(len(orphans), 'tree')}, such as "
                f"{orphans[0]}, have no tree in the new map. Holds stay with their blocks' names.",
                stacklevel=1,
            )
            field_records.detach_holds(atlas, orchard)
        reused = set(changes.lost_ids).intersection(table.tree_id)
        field_records.rename_trees(atlas, orchard, changes.new_ids, reused)
        update_holds(atlas, orchard)
    return changes


def _mends_wrong_map(atlas: Store, orchard: str, table: pd.DataFrame) -> bool:
    """Say whether the orchard's photos are of the new map's place, and none of the old one's."""
    flown = pd.DataFrame(photos.positions(atlas, orchard), columns=["lon", "lat"])
    if flown.empty or surveys.shows_any_tree(atlas, orchard):
        return False
    return is_same_place(table, flown, FLOWN_OVER_M)


def save_varieties(atlas: Store, orchard: str, varieties: Varieties) -> None:
    """Store an orchard's variety rules, and judge its readings by them."""
    with atlas.writing():
        atlas.lock_orchards(orchard)
        if maps.save_rules(atlas, orchard, varieties.model_dump_json()):
            update_holds(atlas, orchard)


def save_season_month(atlas: Store, orchard: str, month: int) -> None:
    """Set the month in which an orchard's seasons start, and show its trees anew."""
    with atlas.writing():
        atlas.lock_orchards(orchard)
        surveys.save_season_month(atlas, orchard, month)
        refresh_orchard(atlas, orchard)
