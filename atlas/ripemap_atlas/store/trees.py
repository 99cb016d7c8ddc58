"""Each tree's figures by survey, and the `trees` layer that shows the latest."""

from collections.abc import Iterable

from ripemap_atlas.fusing import fuse
from ripemap_atlas.store import changes
from ripemap_atlas.store.answers import Place
from ripemap_atlas.store.base import Store
from ripemap_atlas.varieties import Varieties

OF_PLACE = "orchard = ? AND survey = ? AND tree_id = ?"
# A later survey that could count nothing, such as one high photo, does not wipe an answer.
SHOW_LATEST = """
UPDATE trees SET
(status, note, fruit, ripe_share, sides, views, confidence, seen_at, seen_s, survey) = (
    SELECT status, note, fruit, ripe_share, sides, views, confidence, seen_at, seen_s, survey
    FROM tree_history AS history
    WHERE history.orchard = trees.orchard AND history.tree_id = trees.tree_id
    ORDER BY counted DESC, seen_s DESC NULLS LAST, survey DESC LIMIT 1)
"""
SHOW_UNSEEN = "UPDATE trees SET status = 'not_seen', views = 0 WHERE status IS NULL AND"


def update_trees(atlas: Store, places: Iterable[Place], varieties: dict[str, Varieties]) -> None:
    """`varieties` is by orchard."""
    places = sorted(places)
    for orchard, survey, tree_id in places:
        rows = atlas.rows(
            """SELECT view, points, flight, confidence, row_confidence, taken_at, clock_s
            FROM tree_views AS views JOIN photos ON photos.fid = photo
            WHERE views.orchard = ? AND views.survey = ? AND tree_id = ? ORDER BY photo_id""",
            *(orchard, survey, tree_id),
        )
        if not rows:
            atlas.execute(f"DELETE FROM tree_surveys WHERE {OF_PLACE}", orchard, survey, tree_id)
            continue
        variety = atlas.value(
            "SELECT variety FROM trees WHERE orchard = ? AND tree_id = ?", orchard, tree_id
        )
        figures = fuse([dict(row) for row in rows], varieties[orchard].rule(variety))
        key = {"orchard": orchard, "tree_id": tree_id, "survey": survey}
        atlas.upsert("tree_surveys", list(key), **key, **figures._asdict())
    trees = sorted({(orchard, tree_id) for orchard, _, tree_id in places})
    for change in (f"{SHOW_LATEST} WHERE", SHOW_UNSEEN):
        atlas.execute_many(f"{change} orchard = ? AND tree_id = ?", trees)
    changes.note(atlas, trees)


def show_latest(atlas: Store, orchard: str) -> None:
    atlas.execute(f"{SHOW_LATEST} WHERE orchard = ? AND survey IS NOT NULL", orchard)
    changes.note_all(atlas, orchard)
