"""Mark trees as picked, and keep the marks when photos from before the pick arrive late."""

from collections.abc import Mapping, Sequence
from datetime import date

from ripemap_atlas.derive.seasons import refresh_trees
from ripemap_atlas.records import Pick
from ripemap_atlas.store import field_records, trees
from ripemap_atlas.store.base import Store
from ripemap_common.errors import NotFoundError

# A mark that is made longer after a flight belongs to a replay, not to that harvest.
LATEST_UPLOAD_DAYS = 21


def mark_picked(
    atlas: Store, orchard: str, survey: str | None, tree_ids: Sequence[str], day: date | None
) -> None:
    """Mark trees as picked on a day or, if `day` is None, take their marks away.

    A mark belongs to a survey, by default the one in which the tree was last seen.
    """
    with atlas.writing():
        atlas.lock_orchards(orchard)
        latest = trees.latest_surveys(atlas, orchard, tree_ids)
        if unknown := [tree_id for tree_id in tree_ids if tree_id not in latest]:
            raise NotFoundError(f"trees: the map has no tree {unknown[0]!r}")
        surveys = {tree_id: survey or own for tree_id, own in latest.items()}
        if day:
            marks = (Pick(tree_id, own, day) for tree_id, own in surveys.items() if own)
            field_records.add_picks(atlas, orchard, marks)
        else:
            stored = field_records.picks_of(atlas, orchard, tree_ids)
            chosen = [pick for pick in stored if pick.survey == surveys[pick.tree_id]]
            # `carry_picks` may have copied a mark to other surveys, or from one.
            days = {(pick.tree_id, pick.day) for pick in chosen if pick.day}
            copies = [pick for pick in stored if (pick.tree_id, pick.day) in days]
            field_records.delete_picks(atlas, orchard, {*chosen, *copies})
        refresh_trees(atlas, orchard, tree_ids)


def carry_picks(
    atlas: Store, orchard: str, survey: str, seen_on: Mapping[str, date | None]
) -> None:
    """Copy to a survey the marks that were made soon after the days on which it saw their trees.

    Its photos reached the atlas late, and show fruit that has been picked since.
    """
    later = (
        pick._replace(survey=survey)
        for pick in field_records.picks_of(atlas, orchard, seen_on)
        if pick.day
        and (seen := seen_on[pick.tree_id])
        and 0 < (pick.day - seen).days <= LATEST_UPLOAD_DAYS
    )
    field_records.add_picks(atlas, orchard, later)
