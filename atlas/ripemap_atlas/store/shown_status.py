"""Define the status that is shown for a tree, and the view `tree_history` that lists it.

A tree that was picked says so. A ready tree in a block that is held back is only nearly ready.
A tree whose match is in doubt has no figures of its own.
"""

import sqlalchemy as sa
from sqlalchemy.schema import CreateView

from ripemap_atlas.store.tables import FRUIT_FIGURES, holds, picked, tree_surveys, trees

_found = tree_surveys.c
# A mark counts only on a tree that could have been on a pick list.
_IS_PICKED = picked.c.survey.is_not(None) & (
    _found.status.in_(["ready", "nearly"]) | (_found.sure_of != "tree")
)
_IS_HELD = (_found.status == "ready") & holds.c.reason.is_not(None)
# A tree that no photo could count is sure of nothing, and is in doubt only if a cause is given.
IS_IN_DOUBT = (_found.sure_of != "tree") | (_found.sure_of.is_(None) & _found.doubt.is_not(None))

STATUS = sa.case((_IS_PICKED, "picked"), (_IS_HELD, "nearly"), else_=_found.status)
NOTE = sa.case(
    (_IS_PICKED, sa.literal("marked as picked on ").concat(sa.cast(picked.c.day, sa.TEXT))),
    (_IS_HELD, sa.literal("held back: ").concat(holds.c.reason)),
    else_=_found.note,
)


def with_holds_and_picks(source: sa.FromClause) -> sa.Join:
    """Join what `STATUS` and `NOTE` need to a source that has `trees` and `tree_surveys`."""
    return source.outerjoin(
        picked,
        (picked.c.orchard == _found.orchard)
        & (picked.c.tree_id == _found.tree_id)
        & (picked.c.survey == _found.survey),
    ).outerjoin(
        holds,
        (holds.c.orchard == trees.c.orchard)
        & holds.c.block.is_not_distinct_from(trees.c.block)
        & (holds.c.from_s <= sa.func.coalesce(_found.seen_s, holds.c.from_s)),
    )


IS_OF_TREE = (_found.orchard == trees.c.orchard) & (_found.tree_id == trees.c.tree_id)
CREATE_VIEW = CreateView(
    sa.select(
        *_found["orchard", "tree_id", "survey", "sides", "views", "confidence"],
        *_found["seen_at", "seen_s"],
        _found.fruit.is_not(None).label("counted"),
        STATUS.label("status"),
        NOTE.label("note"),
        *(sa.case((_found.sure_of == "tree", _found[name])).label(name) for name in FRUIT_FIGURES),
    ).select_from(with_holds_and_picks(tree_surveys.join(trees, IS_OF_TREE))),
    "tree_history",
)
tree_history = CREATE_VIEW.table
