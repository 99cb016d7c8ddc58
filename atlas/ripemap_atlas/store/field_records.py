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
                atlas.delete(picked, **key)
            elif key["survey"]:
                atlas.add(picked, **key, day=day)
        tree_layer.refresh_trees(atlas, orchard, tree_ids)


def pick_days(atlas: Store, orchard: str) -> list[tuple[str, date]]:
    """Give each dated mark's tree and day."""
    return [(row.tree_id, row.day) for row in atlas.find(picked, orchard=orchard) if row.day]


def load_samples(atlas: Store, orchard: str) -> list[Sample]:
    query = select(*samples.c[*Sample._fields]).filter_by(orchard=orchard)
    found = map(Sample._make, atlas.rows(query.order_by(samples.c.sheet, samples.c.tree_id)))
    return [sample._replace(confirmed=bool(sample.confirmed)) for sample in found]


def replace_samples(atlas: Store, orchard: str, every: Iterable[Sample]) -> None:
    atlas.delete(samples, orchard=orchard)
    rows = [
        sample._asdict() | {"orchard": orchard, "confirmed": int(sample.confirmed)}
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
    return list(
        map(
            Hold._make,
            atlas.rows(
                select(*holds.c[*Hold._fields])
                .filter_by(orchard=orchard)
                .where(holds.c.reason.is_not(None), holds.c.from_s.is_not(None))
                .order_by(holds.c.block.nulls_first())
            ),
        )
    )


def rename_trees(atlas: Store, orchard: str, new_ids: Mapping[str, str]) -> None:
    """Move picks, counts and readings to the ids that their trees have in a new map."""
    taken_over = set(new_ids.values()) - set(new_ids)
    for table in (picked, samples):
        rows = [
            row._asdict() | {"tree_id": new_ids.get(row.tree_id, row.tree_id)}
            for row in atlas.find(table, orchard=orchard)
            # Its own tree has left the map, and another now has its id.
            if row.tree_id not in taken_over
        ]
        atlas.delete(table, orchard=orchard)
        atlas.execute_many(table.insert(), rows)
