"""Copies of an atlas, and atlases that cannot be written to."""

import shutil
from datetime import date

import geopandas
import pytest

from ripemap_atlas.derive.field_records import record_sheet
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.picks import mark_picked
from ripemap_atlas.records import Sample
from ripemap_atlas.store import activity, offsets, tables
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.backup import back_up
from ripemap_common.errors import RipemapError
from tests.support.commands import ripemap, ripemap_without_writing, table
from tests.support.marks import FILE_ONLY
from tests.support.photos import LAT, LON
from tests.support.row_surveys import record_survey, save_row, statuses
from tests.support.sample_atlas import two_surveys


def test_a_backup_has_every_table_and_goes_on_as_an_atlas(address, tmp_path):
    with open_atlas(two_surveys(address), write=True) as atlas:
        mark_picked(atlas, "orchard", None, ["1-6"], date(2026, 9, 15))
        record_sheet(atlas, "orchard", None, [Sample("1-6", counted=30, starch=2)])
        offsets.advance(atlas, "source", {0: 3})
        activity.beat(atlas, 5)
        ripemap("backup", out := tmp_path / "copy.gpkg", "--atlas", address)
    assert [path.name for path in tmp_path.glob("copy*")] == [out.name]
    assert all(table(out, name) for name in ("photos", "detections", "trees", "picked", "offsets"))
    for name in set(tables.metadata.tables) - {"ripemap"}:
        assert table(out, name, ()) == table(address, name, ()), name
    assert (
        len(geopandas.read_file(out, layer="trees", bbox=(LON - 1e-5, LAT, LON + 1e-5, LAT + 2e-5)))
        == 3
    )
    with open_atlas(Address(out), write=True) as copy:
        assert not activity.stream_state(copy)["streaming"]
        record_survey(copy, "2026-09-20", trees=[0])
    assert len(table(out, "photos")) == 4


@FILE_ONLY
def test_a_backup_replaces_nothing_unasked_and_nothing_in_use(atlas, tmp_path):
    with open_atlas(Address(out := tmp_path / "copy.gpkg"), write=True) as other:
        save_row(other)
        assert "exists already" in ripemap("backup", out, "--atlas", atlas.address, status=1)[1]
        with pytest.raises(RipemapError, match="is in use"):
            back_up(atlas, out)
    assert statuses(out) == "------"


@FILE_ONLY
def test_a_copy_of_the_file_alone_has_what_was_stored(atlas, tmp_path):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    assert statuses(shutil.copy(atlas.path, tmp_path / "copy.gpkg")) == "rrrrrr"
    assert atlas.connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


@FILE_ONLY
def test_an_atlas_opens_from_a_read_only_folder(atlas, tmp_path):
    save_row(atlas)
    # A reader keeps what follows in the log, as a crash would leave it.
    with open_atlas(atlas.address) as reader, reader.reading():
        activity.version(reader)
        record_survey(atlas, "2026-09-01")
        (crashed := tmp_path / "crashed").mkdir()
        for name in ("atlas.gpkg", "atlas.gpkg-wal"):
            shutil.copy(tmp_path / name, crashed)
    atlas.close()
    (finished := tmp_path / "finished").mkdir()
    shutil.copy(atlas.path, finished)
    for folder in (finished, crashed):
        before = set(folder.iterdir())
        shown = ripemap_without_writing(folder, "picklist", "--atlas", folder / "atlas.gpkg")
        assert "6 of 6 trees look ready" in shown.stdout, shown.stderr
        assert set(folder.iterdir()) == before
    refused = ripemap_without_writing(finished, "align", "--atlas", finished / "atlas.gpkg")
    assert "read-only" in refused.stderr
