"""Every written file is whole or absent. A limit on file size makes the writes really fail."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import pandas as pd
import pytest
import shapely

from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.export.layer_files import export
from ripemap_atlas.orchard.maps.writing import write_boundaries, write_features
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError
from tests.support.commands import ripemap
from tests.support.orchards import grid_trees
from tests.support.sample_atlas import two_surveys

TREES = grid_trees(3, 30)
# XlsxWriter's open temporary files fail once more as they are collected.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    return two_surveys(Address(tmp_path_factory.mktemp("atlas") / "atlas.gpkg"))


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "kml", "parquet", "csv", "xlsx"])
def test_a_failed_export_keeps_the_earlier_file(surveyed, tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    with open_atlas(surveyed) as atlas:
        export(atlas, out, "trees")
        whole = out.read_bytes()
        for size in (0, len(whole) // 2, len(whole) - 20):
            with pytest.raises(RipemapError, match=f"{out}: cannot be written"), room_for(size):
                export(atlas, out, "trees")
            assert list(tmp_path.iterdir()) == [out]
            assert out.read_bytes() == whole


def test_a_geopackage_never_lacks_a_table_or_an_index(surveyed, tmp_path):
    def tables():
        with closing(sqlite3.connect(out)) as file:
            return set(file.execute("SELECT name FROM sqlite_master"))

    out = tmp_path / "out.gpkg"
    with open_atlas(surveyed) as atlas:
        export(atlas, out, "trees")
        whole, wanted = out.stat().st_size, tables()
        for size in range(whole - 10 * 4096, whole, 4096):
            with pytest.raises(RipemapError, match="cannot be written"), room_for(size):
                export(atlas, out, "trees")
    assert tables() == wanted


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "kml"])
def test_a_map_is_not_left_cut_off(tmp_path, suffix):
    points = shapely.points(TREES[["lon", "lat"]])
    with pytest.raises(RipemapError, match="cannot be written"), room_for(2000):
        write_features(tmp_path / f"m.{suffix}", pd.DataFrame(TREES.tree_id), points)
    assert not list(tmp_path.iterdir())


def test_a_failed_boundary_keeps_the_earlier_one(tmp_path):
    write_boundaries(tmp_path, ["A"], [shapely.box(11, 46, 11.001, 46.001)])
    whole = (tmp_path / "1-A.kml").read_bytes()
    with pytest.raises(RipemapError, match=r"1-A\.kml: cannot be written"), room_for(100):
        write_boundaries(tmp_path, ["A"], [shapely.box(11, 46, 11.002, 46.002)])
    assert (tmp_path / "1-A.kml").read_bytes() == whole


def test_the_command_fails_and_does_not_say_wrote(tmp_path):
    grid_trees(10, 30).to_csv(tmp_path / "m.csv", index=False)
    out, errors = ripemap(
        *("map", tmp_path / "m.csv", "--out", tmp_path / "m.kml"),
        status=1,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (out, "m.kml: cannot be written" in errors) == ("", True)
    assert not (tmp_path / "m.kml").exists()
