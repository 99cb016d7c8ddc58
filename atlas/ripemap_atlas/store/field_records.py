"""What people record in the orchard: picks, counts and readings, and the holds that follow."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date

import sqlalchemy as sa
from sqlalchemy import select

from ripemap_atlas.records import Hold, Sample, TreeCount
from ripemap_atlas.seasons import day_of
from ripemap_atlas.store import trees as tree_layer
from ripemap_atlas.store.base import Store, in_chunks
from ripemap_atlas.store.tables import holds, picked, samples, tree_surveys, trees
from ripemap_schemas.errors import NotFoundError

# A mark that is made longer after a flight belongs to a replay, not to that harvest.
LATEST_UPLOAD_DAYS = 21


def mark_picked(
    atlas: Store, orchard: str, survey: str | None, tree_ids: Sequence[str], day: date | None
) -> None:
    """Mark trees as picked on a day or, if `day` is None, take their marks away.

    A mark belongs to a survey, by default the one in which the tree was last seen.
    """
    with atlas.writing():
        atlas.lock(f"orchard {orchard}")
        last_seen = {
            tree.tree_id: tree.survey
            for chunk in in_chunks(tree_ids)
            for tree in atlas.rows(
                select(trees.c.tree_id, trees.c.survey).where(
                    trees.c.orchard == orchard, trees.c.tree_id.in_(chunk)
                )
            )
        }
        if unknown := [tree_id for tree_id in tree_ids if tree_id not in last_seen]:
            raise NotFoundError(f"trees: the map has no tree {unknown[0]!r}")
        for tree_id, last_survey in last_seen.items():
            key = {"orchard": orchard, "tree_id": tree_id, "survey": survey or last_survey}
            if day is None:
                # `carry_picks` may have copied it to other surveys, or from one.
                for mark in atlas.find(picked, **key):
                    atlas.delete(picked, orchard=orchard, tree_id=tree_id, day=mark.day)
                atlas.delete(picked, **key)
            elif key["survey"]:
                atlas.add(picked, **key, day=day)
        tree_layer.refresh_trees(atlas, orchard, tree_ids)


def carry_picks(atlas: Store, orchard: str, survey: str, seen_on: Mapping[str, date]) -> None:
    """Copy to a survey the marks that were made soon after it, on the days `seen_on` by tree.

    Its photos reached the atlas late, and show fruit that has been picked since.
    """
    marks = picked.select().where(picked.c.orchard == orchard, picked.c.tree_id.in_(seen_on))
    for mark in atlas.rows(marks.where(picked.c.day.is_not(None), picked.c.survey != survey)):
        if 0 < (mark.day - seen_on[mark.tree_id]).days <= LATEST_UPLOAD_DAYS:
            atlas.add(picked, **mark._asdict() | {"survey": survey})


def pick_days(atlas: Store, orchard: str) -> list[tuple[str, date]]:
    """Give each dated mark's tree and day."""
    return [(row.tree_id, row.day) for row in atlas.find(picked, orchard=orchard) if row.day]


def load_samples(atlas: Store, orchard: str) -> list[Sample]:
    query = select(*samples.c[*Sample._fields]).filter_by(orchard=orchard)
    found = map(Sample._make, atlas.rows(query.order_by(samples.c.sheet, samples.c.tree_id)))
    return [s._replace(confirmed=bool(s.confirmed), undated=bool(s.undated)) for s in found]


def replace_samples(atlas: Store, orchard: str, every: Iterable[Sample]) -> None:
    atlas.delete(samples, orchard=orchard)
    rows = [
        sample._asdict()
        | {"orchard": orchard, "confirmed": int(sample.confirmed), "undated": int(sample.undated)}
        for sample in every
    ]
    atlas.execute_many(samples.insert(), rows)


def tree_counts(atlas: Store, orchard: str, tree_ids: Iterable[str]) -> list[TreeCount]:
    """Give what every survey counted for sure on these trees."""
    query = select(*tree_surveys.c["tree_id", "survey", "seen_at", "fruit", "sides"]).filter_by(
        orchard=orchard, sure_of="tree"
    )
    return [
        TreeCount(row.tree_id, row.survey, day_of(row.seen_at), row.fruit, row.sides)
        for chunk in in_chunks(tree_ids)
        for row in atlas.rows(query.where(tree_surveys.c.tree_id.in_(chunk)))
    ]


def replace_holds(atlas: Store, orchard: str, latest: Iterable[Hold]) -> None:
    """Store what each block's latest readings say. `trees.refresh_orchard` puts that in force."""
    atlas.delete(holds, orchard=orchard, from_samples=1)
    for hold in latest:
        of_block = (holds.c.orchard == orchard) & holds.c.block.is_not_distinct_from(hold.block)
        is_older = holds.c.day.is_(None) | (holds.c.day <= hold.day) if hold.day else sa.true()
        atlas.execute(holds.delete().where(of_block, is_older))
        if not atlas.count(holds, of_block):
            atlas.add(holds, orchard=orchard, from_samples=1, **hold._asdict())


def holds_in_force(atlas: Store, orchard: str) -> list[Hold]:
    return _holds(atlas, orchard, holds.c.reason.is_not(None), holds.c.from_s.is_not(None))


def latest_readings(atlas: Store, orchard: str) -> list[Hold]:
    """Give what each block's latest readings say, whether or not they hold it back."""
    return _holds(atlas, orchard)


def _holds(atlas: Store, orchard: str, *conditions: sa.ColumnElement) -> list[Hold]:
    query = select(*holds.c[*Hold._fields]).filter_by(orchard=orchard).where(*conditions)
    return list(map(Hold._make, atlas.rows(query.order_by(holds.c.block.nulls_first()))))


def detach_holds(atlas: Store, orchard: str) -> None:
    """Keep the holds as they are until later readings come, whatever becomes of their samples."""
    atlas.update(holds, {"orchard": orchard}, from_samples=0)


def recorded_trees(atlas: Store, orchard: str) -> set[str]:
    """Give the ids of the trees that have a pick, a count or a reading."""
    queries = (select(table.c.tree_id).filter_by(orchard=orchard) for table in (picked, samples))
    return set(atlas.column(sa.union(*queries)))


def rename_trees(atlas: Store, orchard: str, new_ids: Mapping[str, str], reused: set[str]) -> None:
    """Move picks, counts and readings to the ids that their trees have in a new map.

    Those under a `reused` id are deleted, since their tree has gone and another has its id.
    """
    taken_over = reused | set(new_ids.values()) - set(new_ids)
    for table in (picked, samples):
        rows = [
            row._asdict() | {"tree_id": new_ids.get(row.tree_id, row.tree_id)}
            for row in atlas.find(table, orchard=orchard)
            if row.tree_id not in taken_over
        ]
        atlas.delete(table, orchard=orchard)
        atlas.execute_many(table.insert(), rows)
