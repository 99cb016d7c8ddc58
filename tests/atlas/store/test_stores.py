"""The GeoPackage and PostGIS stores: what reads them, what they refuse, and that they agree."""

import sqlite3

import geopandas
import pytest
from sqlalchemy import text

from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_common.errors import RipemapError
from tests.support.commands import answers
from tests.support.marks import FILE_ONLY
from tests.support.orchards import posed_tags, received_photo, record_and_derive
from tests.support.photos import LAT, LON
from tests.support.sample_atlas import add_view, two_surveys


@pytest.mark.filterwarnings("error")
@FILE_ONLY
def test_gdal_reads_it_and_its_spatial_index(atlas):
    record_and_derive(
        atlas,
        received_photo(0, "here", posed_tags()),
        received_photo(1, "away", posed_tags(900)),
        received_photo(2, "sky", posed_tags(pitch=80)),
    )
    near = geopandas.read_file(atlas.path, layer="photos", bbox=(LON, LAT, LON + 1e-5, LAT + 1e-5))
    assert (near.name.tolist(), near.crs.to_epsg()) == (["here"], 4326)
    assert near.to_crs(32632).area[0] == pytest.approx(16 * 12, rel=0.01)
    points = geopandas.read_file(atlas.path, layer="detections").geometry
    assert (points[0].x, points[0].y, points[2]) == (pytest.approx(LON), pytest.approx(LAT), None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE ripemap SET format = 99", "newer Ripemap"),
        ("DROP TABLE ripemap", "not a Ripemap atlas"),
    ],
)
def test_other_files_are_refused_untouched(tmp_path, change, message):
    path = tmp_path / "a.gpkg"
    GeoPackage(path, write=True).close()
    sqlite3.connect(path).executescript(change)
    before = path.read_bytes()
    with pytest.raises(RipemapError, match=message):
        GeoPackage(path, write=True)
    assert path.read_bytes() == before


def test_both_stores_give_the_same_answers(postgres, tmp_path):
    file, database = map(two_surveys, (Address(tmp_path / "a.gpkg"), postgres.new_address()))
    assert answers(file)["detections"]
    assert answers(file) == answers(database)


def test_a_long_read_holds_up_no_writer(address, monkeypatch):
    surveyed = two_surveys(address)
    monkeypatch.setattr("ripemap_atlas.store.geopackage.BUSY_TIMEOUT_S", 1)
    count = text("SELECT count(*) FROM photos")
    with open_atlas(surveyed) as reader, reader.reading():
        before = reader.value(count)
        with open_atlas(surveyed, write=True) as writer:
            add_view(writer, 3, "later.jpg")
            assert (reader.value(count), writer.value(count)) == (before, before + 1)
