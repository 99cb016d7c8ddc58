"""Read one survey's trees, and keep what the grower measured in the field."""

from collections.abc import Mapping
from typing import Any

from ripemap_atlas.store import changes
from ripemap_atlas.store.base import Store
from ripemap_atlas.varieties import Varieties, read_varieties
from ripemap_schemas.errors import RipemapError

Tree = dict[str, Any]


def orchard_names(atlas: Store) -> list[str]:
    return [
        row[0]
        for row in atlas.rows(
            "SELECT orchard FROM orchards UNION SELECT orchard FROM flights ORDER BY 1"
        )
    ]


def choose_orchard(atlas: Store, name: str | None) -> str:
    names = orchard_names(atlas)
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    if not names:
        raise RipemapError(f"{atlas.address}: holds no photos yet")
    raise RipemapError(
        f"{atlas.address}: choose an orchard with --orchard-name: {', '.join(names)}"
    )


def survey_names(atlas: Store, orchard: str) -> list[str]:
    """Oldest first."""
    sql = """SELECT survey FROM flights WHERE orchard = ?
        GROUP BY survey ORDER BY max(last_s) NULLS FIRST, survey"""
    return [row[0] for row in atlas.rows(sql, orchard)]


def surveyed_trees(
    atlas: Store, orchard: str, survey: str | None, changed_after: int | None = None
) -> list[Tree]:
    """The map's trees, with their figures in a survey or, by default, as last seen.

    Unlike in the layers, a tree in doubt keeps its `fruit` here, for the sums of rows and blocks.
    `shown` is the status once holds are allowed for, and `before` the one in the survey before.
    """
    if survey is not None and survey not in (names := survey_names(atlas, orchard)):
        raise RipemapError(f"{atlas.address}: has no survey {survey!r}; it has {', '.join(names)}")
    # The unary plus keeps SQLite on the table's own order, which saves sorting the whole map.
    source, wanted = "trees", "+trees.orchard = ?1 AND ?3 IS NULL ORDER BY trees.fid"
    if changed_after is not None:
        source = "tree_changes AS changes CROSS JOIN trees USING (orchard, tree_id)"
        wanted = "+changes.orchard = ?1 AND number > ?3"
    of_tree = "orchard = trees.orchard AND {0}.tree_id = trees.tree_id"
    trees = atlas.dicts(
        f"""SELECT trees.tree_id, "row", trees.block, position, variety, lon, lat, found.survey,
            coalesce(found.status, 'not_seen') AS status, found.fruit, found.ripe_share,
            found.sides, found.confidence, found.sure_of, found.seen_at, holds.reason AS held,
            picked.survey IS NOT NULL AS picked,
            CASE WHEN found.seen_s IS NOT NULL THEN
            (SELECT status FROM tree_history AS old WHERE old.{of_tree.format("old")}
                AND old.seen_s < found.seen_s AND counted
                ORDER BY old.seen_s DESC LIMIT 1) END AS before
        FROM {source}
        LEFT JOIN tree_surveys AS found ON found.{of_tree.format("found")}
            AND found.survey = coalesce(?2, trees.survey)
        LEFT JOIN picked ON picked.{of_tree.format("picked")} AND picked.survey = found.survey
        LEFT JOIN holds ON holds.orchard = trees.orchard AND holds.block IS trees.block
        WHERE {wanted}""",
        *(orchard, survey, changed_after),
    )
    if not trees and changed_after is None:
        raise RipemapError(f"{atlas.address}: has no orchard map; give one with --orchard")
    for tree in trees:
        tree["shown"] = "nearly" if tree["held"] and tree["status"] == "ready" else tree["status"]
    return trees


def mark_picked(
    atlas: Store, orchard: str, survey: str | None, block: str | None, row: str, picked: bool
) -> bool:
    """The mark belongs to a survey, by default the row's latest.

    Returns whether there is such a row.
    """
    with atlas.writing():
        sql = """SELECT orchard, tree_id, coalesce(?, survey) FROM trees
            WHERE orchard = ? AND block IS ? AND "row" = ?"""
        trees = [tuple(tree) for tree in atlas.rows(sql, survey, orchard, block, row)]
        mark = "INSERT INTO picked VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        unmark = "DELETE FROM picked WHERE orchard = ? AND tree_id = ? AND survey = ?"
        atlas.execute_many(mark if picked else unmark, [tree for tree in trees if tree[2]])
        changes.note(atlas, (tree[:2] for tree in trees))
    return bool(trees)


def load_varieties(atlas: Store, orchard: str) -> Varieties:
    stored = atlas.value("SELECT varieties FROM orchards WHERE orchard = ?", orchard)
    return Varieties.model_validate_json(stored) if stored else read_varieties()


def save_holds(atlas: Store, orchard: str, reasons: Mapping[str | None, str | None]) -> None:
    """By block, why it is held back; None lifts a hold. Other blocks stay as they are."""
    atlas.lock(f"orchard {orchard}")
    for block, reason in reasons.items():
        atlas.execute("DELETE FROM holds WHERE orchard = ? AND block IS ?", orchard, block)
        if reason:
            atlas.insert("holds", {"block": [block]}, orchard=orchard, reason=reason)
