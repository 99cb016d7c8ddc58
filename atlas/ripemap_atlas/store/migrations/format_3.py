"""Format 3 adds intervals, fallen fruit, tracks of fruit, and the cause of each doubt."""

import sqlalchemy as sa
from alembic import op

from ripemap_atlas.store.column_types import BLOB, INTEGER, REAL, TEXT

revision, down_revision = "3", "2"
FIGURES = ("fruit_low", "fruit_high", "ripe_share_low", "ripe_share_high", "fallen")


def upgrade() -> None:
    for table, column, column_type in (
        *((table, name, REAL) for table in ("trees", "tree_surveys") for name in FIGURES),
        ("tree_surveys", "doubt", TEXT),
        ("tree_views", "doubt", TEXT),
        ("detections", "fallen", INTEGER),
        ("detections", "track", INTEGER),
        ("predictions", "faint", BLOB),
        ("predictions", "found_px", REAL),
    ):
        op.add_column(table, sa.Column(column, column_type))
    op.alter_column("alignments", "depths", new_column_name="tracks")

    # These blobs have a new layout. Aligning a flight makes them again from the evidence.
    op.execute("UPDATE alignments SET tracks = NULL")
    op.execute(sa.table("tree_views", sa.column("points", BLOB)).update().values(points=b""))
    op.execute("DELETE FROM ties")
    # A flight that changed this long ago is aligned at once.
    op.execute(
        """UPDATE flights SET changed_at = 1 WHERE EXISTS (
            SELECT 1 FROM photos JOIN alignments ON alignments.photo = photos.fid
            WHERE photos.orchard = flights.orchard AND photos.survey = flights.survey
                AND photos.flight = flights.flight)"""
    )
