"""Create an atlas's tables, and upgrade those that an earlier release made."""

import secrets
from pathlib import Path

import sqlalchemy as sa

from ripemap_atlas.store import shown_status, tables
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.tables import FORMAT
from ripemap_common.errors import RipemapError

MIGRATIONS = Path(__file__).with_name("migrations")
STORED_FORMAT = sa.select(tables.ripemap.c.format)


def create_tables(atlas: Store) -> None:
    """Create the tables that both kinds of atlas have. Call it within `writing`."""
    tables.metadata.create_all(atlas.connection, checkfirst=False)
    atlas.execute(shown_status.CREATE_VIEW)
    atlas.add(tables.ripemap, format=FORMAT, atlas_id=secrets.token_hex(6))


def needs_upgrade(atlas: Store) -> bool:
    """Say whether an earlier release made the atlas. Raises if a later one did."""
    if (stored := atlas.value(STORED_FORMAT)) > FORMAT:
        raise RipemapError(f"{atlas.address}: made by a newer Ripemap; upgrade to open it")
    return stored < FORMAT


def run_migrations(atlas: Store) -> None:
    """Bring the tables to today's format, with the Alembic scripts in `migrations/`.

    Call it within `writing`. Both databases change tables within a transaction, so an upgrade that
    is killed leaves the atlas as it was. A script's revision is the format that it leads to, and
    the `ripemap` table records it in place of Alembic's own, since that is where every release
    looks.
    """
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory

    stored = atlas.value(STORED_FORMAT)
    scripts = ScriptDirectory(MIGRATIONS, version_locations=[MIGRATIONS]).walk_revisions()
    # The view holds no data, so it is made anew and no script needs to know it.
    atlas.execute(sa.text("DROP VIEW IF EXISTS tree_history"))
    with Operations.context(MigrationContext.configure(atlas.connection)):
        for script in reversed(list(scripts)):
            if int(script.revision) > stored:
                script.module.upgrade()
    atlas.execute(shown_status.CREATE_VIEW)
    atlas.update(tables.ripemap, {}, format=FORMAT)
