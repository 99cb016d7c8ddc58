"""What people record in the orchard: picks, counts and readings, and the holds that follow."""

from collections.abc import Iterable, Mapping
from datetime import date

import sqlalchemy as sa
from sqlalchemy import select

from ripemap_atlas.records import DroneCount, Hold, Pick, Sample, day_of
from ripemap_atlas.store.base import Store, in_chunks
from ripemap_atlas.store.tables import holds, picked, samples, tree_surveys


def picks_of(atlas: Store, orchard: str, tree_ids: Iterable[str]) -> list[Pick]:
    query = select(*picked.c[*Pick._fields]).filter_by(orchard=orchard)
    return [
        Pick(*row)
        for chunk in in_chunks(tree_ids)
        for row in atlas.rows(query.where(picked.c.tree_id.in_(chunk)))
    ]


def add_picks(atlas: Store, orchard: str, picks: Iterable[Pick]) -> None:
    """Add marks. One that a tree has already for that survey stays as it is."""
    for pick in picks:
        atlas.add(picked, orchard=orchard, **pick._asdict())


def delete_picks(atlas: Store, orchard: str, picks: Iterable[Pick]) -> None:
    for pick in picks:
        atlas.delete(picked, orchard=orchard, tree_id=pick.tree_id, survey=pick.survey)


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


def drone_counts(atlas: Store, orchard: str, tree_ids: Iterable[str]) -> list[DroneCount]:
    """Give what every survey counted for sure on these trees."""
    query = select(*tree_surveys.c["tree_id", "survey", "seen_at", "fruit", "sides"]).filter_by(
        orchard=orchard, sure_of="tree"
    )
    return [
        DroneCount(row.tree_id, row.survey, day_of(row.seen_at), row.fruit, row.sides)
        for chunk in in_chunks(tree_ids)
        for row in atlas.rows(query.where(tree_surveys.c.tree_id.in_(chunk)))
    ]


def replace_holds(atlas: Store, orchard: str, latest: Iterable[Hold]) -> None:
    """Store what each block's latest readings say. `put_holds_in_force` must follow."""
    atlas.delete(holds, orchard=orchard, from_samples=1)
    for hold in latest:
        of_block = (holds.c.orchard == orchard) & holds.c.block.is_not_distinct_from(hold.block)
        is_older = holds.c.day.is_(None) | (holds.c.day <= hold.day) if hold.day else sa.true()
        atlas.execute(holds.delete().where(of_block, is_older))
        if not atlas.count(holds, of_block):
            atlas.add(holds, orchard=orchard, from_samples=1, **hold._asdict())


def put_holds_in_force(atlas: Store, orchard: str, first_day: date | None, from_s: float) -> None:
    """Let the holds from before a day lapse, and the rest apply to trees seen from a time on."""
    lapsed = holds.c.day < first_day if first_day else sa.false()
    start = sa.case((lapsed, sa.null()), else_=from_s)
    atlas.execute(holds.update().where(holds.c.orchard == orchard).values(from_s=start))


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
