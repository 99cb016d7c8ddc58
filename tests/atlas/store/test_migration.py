"""Atlases that the first release wrote. `released/write_atlas_1.py` says how."""

import json
import lzma
import runpy
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas
import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from filelock import FileLock

from ripemap_atlas.derive.advice import advice
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store import flights, schema, tables
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.details import tree_details
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_atlas.store.postgis import Postgis
from ripemap_common.errors import RipemapError
from tests.support.commands import json_lines, ripemap, ripemap_without_writing, table
from tests.support.marks import FILE_ONLY
from tests.support.paths import RELEASED

PICK_LIST = json.loads((RELEASED / "atlas_1_picklist.json").read_text())
RECOUNT = "Counted by an earlier Ripemap, with no likely ranges: 1 flight."
RENAMED = {"findings": "predictions"}
KILLED_AT_THE_END = """
import os, sys
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store import trees
from ripemap_atlas.store.address import Address
trees.changes.note = lambda *_: os.kill(os.getpid(), 9)
open_atlas(Address(sys.argv[1]))
"""


@pytest.fixture
def released(address):
    if address.file:
        address.file.write_bytes(lzma.decompress((RELEASED / "atlas_1.gpkg.xz").read_bytes()))
        return address
    dump = lzma.decompress((RELEASED / "atlas_1.sql.xz").read_bytes()).decode()
    # Lines that start with a backslash are for psql, and the schema is the test's own.
    lines = [line for line in dump.splitlines() if not line.startswith(("\\", "CREATE SCHEMA"))]
    with psycopg.connect(address.text) as connection:
        (own,) = connection.execute("SELECT current_schema()").fetchone()
        connection.execute("\n".join(lines).replace("released.", f"{own}."))
    return address


def to_format_2(address):
    """Take an atlas of format 1 one step, with the script that made atlases of format 2."""
    with GeoPackage(address.file) if address.file else Postgis(address) as atlas, atlas.writing():
        with Operations.context(MigrationContext.configure(atlas.connection)):
            runpy.run_path(schema.MIGRATIONS / "format_2.py")["upgrade"]()
        atlas.update(tables.ripemap, {}, format=2)


def contents(address):
    """Read each of Ripemap's tables without Ripemap, which would upgrade them."""
    connect = sqlite3.connect if address.file else psycopg.connect
    listing = (
        "SELECT name FROM sqlite_master"
        if address.file
        else "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    )
    found = {}
    with closing(connect(address.text)) as connection:
        names = {name for (name,) in connection.execute(listing)}
        for name in names & {*tables.metadata.tables, *RENAMED}:
            cursor = connection.execute(f"SELECT * FROM {name}")
            columns = [column[0] for column in cursor.description]
            found[RENAMED.get(name, name)] = [
                dict(zip(columns, row, strict=True)) for row in cursor
            ]
    return found


def test_it_opens_whole(released):
    before = contents(released)
    assert all(before[name] for name in ("picked", "holds", "pins", "offsets", "rejects", "ties"))
    assert json_lines("picklist", "--nearly", "--atlas", released) == PICK_LIST
    after = contents(released)
    for row in before["alignments"]:
        row["correction"] = row["correction"].replace("_sure", "_confidence")
        # What only alignment uses is dropped, and the flight waits to be aligned again.
        assert row.pop("depths") is not None
        row["tracks"] = None
    before["ties"] = []
    for row in before["tree_views"]:
        row["points"] = b""
    for row in before["flights"]:
        row["changed_at"] = flights.LONG_AGO
    for name in set(before) - {"ripemap", "tree_changes"}:
        # A tree that was marked as picked now says so.
        columns = set(before[name][0] if before[name] else ()) - (
            {"status", "note"} if name == "trees" else set()
        )
        old, new = ([[row[c] for c in columns] for row in rows[name]] for rows in (before, after))
        assert sorted(old, key=repr) == sorted(new, key=repr), name
    old, new = ({tree["tree_id"]: tree for tree in rows["trees"]} for rows in (before, after))
    marked = {row["tree_id"] for row in before["picked"]}
    for tree_id, tree in old.items():
        is_picked = tree_id in marked and tree["status"] in ("ready", "nearly")
        expected = ("picked", None) if is_picked else (tree["status"], tree["note"])
        assert (new[tree_id]["status"], new[tree_id]["note"]) == expected
    assert any("held back: starch" in (tree["note"] or "") for tree in new.values())
    assert after["ripemap"][0]["atlas_id"] == before["ripemap"][0]["atlas_id"]


def test_format_2_keeps_its_figures_and_waits_to_be_counted_again(released):
    to_format_2(released)
    before = contents(released)
    assert json_lines("picklist", "--nearly", "--atlas", released) == PICK_LIST
    new = dict.fromkeys((*tables.INTERVALS, "fallen", "doubt"))
    assert contents(released)["tree_surveys"] == [row | new for row in before["tree_surveys"]]
    assert RECOUNT in ripemap("status", "--atlas", released)[0]
    with open_atlas(released) as atlas:
        tree = max(before["tree_surveys"], key=lambda row: row["fruit"] or 0)["tree_id"]
        shown = [len(p["fruit"]) for p in tree_details(atlas, "orchard", tree, None)["photos"]]
    assert shown == sorted(shown, reverse=True)
    assert shown[0] > 0


def test_its_evidence_can_be_derived_again(released):
    with open_atlas(released, write=True) as atlas:
        before = table(released, "tree_history")
        assert any(RECOUNT in line for line in advice(atlas))
        Deriver(atlas).finish()
        assert not any(RECOUNT in line for line in advice(atlas))
    after = table(released, "tree_history")
    assert [tree["status"] for tree in after] == [tree["status"] for tree in before]
    if released.file:
        assert len(geopandas.read_file(released.file, layer="trees")) == len(before)


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning", "ignore:autogenerate skipping")
def test_the_migrations_lead_to_today_s_tables(released):
    def is_compared(item, name, kind, _reflected, _other):
        if kind == "table":
            return name in tables.metadata.tables
        # Neither database reflects its spatial parts, and SQLite reports keys as nullable.
        return "geom" not in (name or "") and not (kind == "column" and item.primary_key)

    with open_atlas(released) as atlas:
        context = MigrationContext.configure(atlas.connection, opts={"include_object": is_compared})
        assert compare_metadata(context, tables.metadata) == []
        assert atlas.value(sa.select(tables.ripemap.c.format)) == tables.FORMAT


def test_an_upgrade_that_is_killed_loses_nothing(released):
    before = contents(released)
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_END, released.text])
    assert killed.returncode == -signal.SIGKILL
    assert contents(released) == before
    assert "picked" in {tree["status"] for tree in table(released, "trees")}


def test_it_is_not_upgraded_under_an_older_stream(released):
    if released.file:
        released.workspace.mkdir()
        writer = FileLock(released.workspace / "lock").acquire()
    else:
        writer = Postgis(released)
        writer.claim("stream", wait=False)
    with writer, pytest.raises(RipemapError, match="another Ripemap command is writing"):
        open_atlas(released)
    assert contents(released)["ripemap"][0]["format"] == 1


@FILE_ONLY
def test_it_is_read_from_a_read_only_folder_and_left_as_it_is(released, tmp_path):
    before = released.file.read_bytes()
    shown = ripemap_without_writing(tmp_path, "picklist", "--nearly", "--json", "--atlas", released)
    assert list(map(json.loads, shown.stdout.splitlines())) == PICK_LIST, shown.stderr
    assert released.file.read_bytes() == before


@FILE_ONLY
def test_a_backup_leaves_both_files_in_their_format(released, tmp_path):
    before = contents(released)
    ripemap("backup", tmp_path / "copy.gpkg", "--atlas", released)
    assert contents(released) == before == contents(Address(tmp_path / "copy.gpkg"))
