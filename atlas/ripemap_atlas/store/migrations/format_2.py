"""Format 2 adds seasons, dated counts and readings, failures, and what each detector counts."""

import sqlalchemy as sa
from alembic import op

from ripemap_atlas.store.column_types import INTEGER, REAL, TEXT, Day

revision, down_revision = "2", None
BUILT_IN_DETECTOR = "ee68c6ef1f4c"
"""The version of the only detector that was shipped with format 1."""


def upgrade() -> None:
    for table, column, column_type in (
        ("flights", "alignment_failure", TEXT),
        ("findings", "counts", TEXT),
        ("orchards", "season_month", INTEGER),
        ("orchards", "season_start", Day),
        ("picked", "day", Day),
        ("holds", "day", Day),
        ("holds", "from_samples", INTEGER),
        ("holds", "from_s", REAL),
    ):
        op.add_column(table, sa.Column(column, column_type))
    op.create_table(
        "photo_notes",
        sa.Column("photo", INTEGER),
        sa.Column("note", TEXT),
        sa.PrimaryKeyConstraint("photo", "note"),
    )
    op.create_table(
        "georeferencing_failures",
        sa.Column("photo", INTEGER, primary_key=True, autoincrement=False),
        sa.Column("reason", TEXT),
    )
    op.create_table(
        "samples",
        *(sa.Column(name, TEXT) for name in ("orchard", "tree_id")),
        sa.Column("day", Day),
        *(sa.Column(name, REAL) for name in ("counted", "weight_g", "starch", "firmness_kg")),
        *(sa.Column(name, INTEGER) for name in ("confirmed", "sheet", "undated")),
    )
    op.create_index("samples_of_orchard", "samples", ["orchard"])

    # Format 1 took every detector to count fruit, so its answers stay as they were.
    op.execute("UPDATE findings SET counts = 'fruit' WHERE fruit_mm IS NOT NULL")
    # A grower's own model can no longer take the name of the built-in one.
    for table, version in (("findings", "version"), ("detections", "model_version")):
        op.execute(
            f"""UPDATE {table} SET model = 'own-fruit'
            WHERE model = 'fruit' AND {version} != '{BUILT_IN_DETECTOR}'"""
        )
    op.rename_table("findings", "predictions")
    op.execute(
        """UPDATE alignments SET correction = replace(correction, '_sure"', '_confidence"')"""
    )
    # Holds had no date. That of the latest flight keeps them until the next season.
    op.execute(
        """UPDATE holds SET from_samples = 0, day = (
            SELECT substr(max(seen_at), 1, 10) FROM trees WHERE trees.orchard = holds.orchard)"""
    )
