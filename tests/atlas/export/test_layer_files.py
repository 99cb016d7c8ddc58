"""The files that `ripemap export` writes, in each format."""

import sqlite3

import geopandas
import pandas as pd
import pytest

from ripemap.api import read_atlas
from tests.support.commands import ripemap
from tests.support.marks import FILE_ONLY
from tests.support.photos import LAT, LON
from tests.support.sample_atlas import ODD_NAME, two_surveys


@pytest.fixture
def surveyed(address):
    return two_surveys(address)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "kml", "parquet", "csv", "xlsx"])
def test_each_export_has_the_first_tree_in_its_place(surveyed, suffix, tmp_path):
    out = tmp_path / f"out.{suffix}"
    ripemap("export", out, "--atlas", surveyed)
    if suffix in ("csv", "xlsx"):
        table = pd.read_csv(out) if suffix == "csv" else pd.read_excel(out)
        place = table.lon[0], table.lat[0]
    else:
        table = (
            geopandas.read_parquet(out)
            if suffix == "parquet"
            else geopandas.read_file(out, layer=0)
        )
        table = geopandas.read_file(out, layer="trees") if suffix == "gpkg" else table
        place = table.geometry[0].x, table.geometry[0].y
    assert place == pytest.approx((LON, LAT), abs=1e-7)
    assert table.tree_id[6] == ("'" if suffix == "csv" else "") + ODD_NAME
    assert table.status[5] == "ready"


@FILE_ONLY
def test_an_exported_geopackage_is_one_styled_file_and_replaces_nothing(surveyed, tmp_path):
    out = tmp_path / "out.gpkg"
    ripemap("export", out, "--atlas", surveyed)
    styles = dict(sqlite3.connect(out).execute("SELECT f_table_name, styleQML FROM layer_styles"))
    assert 'attr="status"' in styles["trees"]
    assert (
        len(geopandas.read_file(out, layer="detections"))
        == len(read_atlas(surveyed.text, "detections"))
        == 42
    )
    assert "exists already" in ripemap("export", out, "--atlas", surveyed, status=1)[1]
    assert (
        "the atlas itself"
        in ripemap("export", surveyed, "--atlas", surveyed, "--overwrite", status=1)[1]
    )
