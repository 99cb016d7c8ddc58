"""Reading an orchard's map in each format, with its rows and its ground heights."""

import zipfile

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.maps.reading import MapOptions, read_orchard_map
from ripemap_atlas.orchard.rows import find_rows, positions_in_rows
from ripemap_atlas.orchard.trees import Orchard
from ripemap_common.errors import RipemapError
from tests.support.commands import ripemap
from tests.support.orchards import FRAME, grid_trees
from tests.support.photos import write_flight

TREES = grid_trees(3, 8).assign(tree_id=[f"{n:03}" for n in range(24)])
COLUMNS = ["tree_id", "row", "block", "variety"]
POINTS = geopandas.GeoDataFrame(
    TREES[COLUMNS], geometry=shapely.points(TREES[["lon", "lat"]]), crs=4326
)
SHEET = TREES[[*COLUMNS, "lat", "lon"]].set_axis(
    ["Tree ID", "Row No", "Block", "Cultivar", "Latitude", "Longitude"], axis=1
)


def zipped(path, inner, frame):
    (path.parent / "in").mkdir()
    frame.to_file(
        path.parent / "in" / inner, **({"driver": "KML"} if inner.endswith("kml") else {})
    )
    with zipfile.ZipFile(path, "w") as archive:
        for file in (path.parent / "in").iterdir():
            archive.write(file, f"a folder/{file.name}")


WRITERS = {
    "a.geojson": POINTS.to_file,
    "utm.gpkg": POINTS.to_crs(32632).to_file,
    "a.shp": POINTS.to_crs(3035).to_file,
    "a.zip": lambda path: zipped(path, "t.shp", POINTS.to_crs(32632)),
    "a.kml": lambda path: POINTS.to_file(path, driver="KML"),
    "a.kmz": lambda path: zipped(path, "doc.kml", POINTS),
    "a.CSV": lambda path: SHEET.to_csv(path, sep=";", decimal=",", index=False),
    "a.xlsx": lambda path: SHEET.to_excel(path, startrow=2, index=False),
}


def in_degrees(path, shapes, frame=FRAME, **columns):
    geometry = [shapely.transform(shape, frame.to_degrees) for shape in shapes]
    geopandas.GeoDataFrame(columns, geometry=geometry, crs=4326).to_file(path)
    return path


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_trees(tmp_path, name):
    WRITERS[name](tmp_path / name)
    trees = read_orchard_map(tmp_path / name)
    assert (
        trees[[*COLUMNS, "position"]].to_numpy().tolist()
        == TREES[[*COLUMNS, "position"]].to_numpy().tolist()
    )
    assert trees[["lon", "lat"]].to_numpy() == pytest.approx(
        TREES[["lon", "lat"]].to_numpy(), abs=1e-8
    )


@given(
    st.floats(0, 180), st.integers(2, 6), st.integers(6, 30), st.floats(0.6, 2), st.integers(0, 99)
)
def test_rows_and_positions_from_points_alone(bearing, rows, trees, spacing, seed):
    random = np.random.default_rng(seed)
    row, place = np.indices((rows, trees)).reshape(2, -1)
    kept = (random.random(len(row)) > 0.1) | (place < 2)
    xy = (row * 3.5 + 1j * place * spacing)[kept] * np.exp(1j * np.radians(bearing))
    xy = np.column_stack([xy.real, xy.imag]) + random.normal(0, 0.03, (kept.sum(), 2))
    found = find_rows(xy)
    assert len(set(found)) == len(set(zip(found, row[kept], strict=True))) == rows
    assert (
        positions_in_rows(xy, found).tolist()
        == (pd.Series(found).groupby(found).cumcount() + 1).tolist()
    )


@pytest.mark.parametrize("place", [(-71.3, -34.6), (180, -16.8), (5.99999, 52)])
def test_trees_are_laid_out_on_rows_anywhere(tmp_path, place):
    lines = shapely.linestrings([[(-6, y), (6, y)] for y in (0, 4)])
    path = in_degrees(
        tmp_path / "r.geojson", lines, LocalFrame(*place), name=["N", "S"], spacing=[1.5, 1.5]
    )
    orchard = Orchard(read_orchard_map(path))
    assert orchard.trees.tree_id.tolist() == [f"{row}-{n}" for row in "NS" for n in range(1, 10)]
    assert (orchard.tree_spacing_m, orchard.row_spacing_m) == pytest.approx((1.5, 4), abs=1e-3)


def test_an_outline_needs_its_spacing(tmp_path):
    path = in_degrees(
        tmp_path / "b.geojson", [shapely.box(0, 0, 12, 30)], name=["East"], variety=["Fuji"]
    )
    with pytest.raises(RipemapError, match="row_spacing"):
        read_orchard_map(path)
    ripemap("map", path, "--row-spacing", 4, "--tree-spacing", 2, "--out", tmp_path / "t.gpkg")
    trees = read_orchard_map(tmp_path / "t.gpkg")
    assert trees.groupby(["block", "variety", "row"]).size().to_dict() == {
        ("East", "Fuji", r): 15 for r in "123"
    }


def test_points_take_block_and_variety_from_outlines(tmp_path):
    shapes = [
        shapely.box(-1, -1, 1, 9),
        shapely.box(3, -1, 5, 9),
        *shapely.points([(0, 0), (0, 1), (4, 0), (4, 1)]),
    ]
    path = in_degrees(
        tmp_path / "m.geojson",
        shapes,
        name=["W", "E", *"abcd"],
        variety=["Gala", "Fuji", *[None] * 4],
    )
    assert read_orchard_map(path)[["tree_id", "block", "variety"]].to_numpy().tolist()[1:3] == [
        ["b", "W", "Gala"],
        ["c", "E", "Fuji"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,lon,lat\n1,47.4,-120.3", "look swapped"),
        ("id,x,y\n1,672000,5150000", "not degrees"),
        ("id,x,y\n1,10,10\n2,10,11\n3,13.5,10", "not degrees.*local grid"),
        ("id,x,y\n1,0,0\n2,0,1\n3,3.5,0\n4,3.5,120", "not degrees.*local grid"),
        ("id,lon,lat\n1,,\n2,,", "holds no tree.*line 3.*has no coordinates"),
        ("id,lon,lat\n1,11,46\n3,11,46.0001\n2,46,11", "spans over.*swapped.*line 4"),
        ("id,lon,lat\n1,11,46 north", "line 2: lat is '46 north'"),
        ("a,b\n1,2", "no header row"),
    ],
)
def test_a_bad_map_names_the_cause(tmp_path, text, cause):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(RipemapError, match=rf"m\.csv.*{cause}"):
        read_orchard_map(tmp_path / "m.csv")


def test_a_map_far_from_the_flight_is_refused_before_any_work(tmp_path):
    SHEET.rename(columns={"Latitude": "lon", "Longitude": "lat"}).to_csv(
        tmp_path / "m.csv", index=False
    )
    flight, atlas = write_flight(tmp_path / "f", 1), tmp_path / "a.gpkg"
    _, errors = ripemap(
        "run",
        flight,
        "--atlas",
        atlas,
        "--orchard",
        tmp_path / "m.csv",
        "--model",
        "fruit",
        status=1,
    )
    assert "longitude and latitude are swapped" in errors
    assert not atlas.exists()


def test_ground_heights_from_a_geotiff(tmp_path):
    POINTS.to_file(tmp_path / "m.geojson")
    west, south = POINTS.to_crs(32632).total_bounds[:2] - 10
    northing = 40 - 0.25 * (np.arange(160.0) + 0.5)
    grid = {"width": 160, "height": 160, "count": 1, "dtype": "float64", "crs": "EPSG:32632"}
    with rasterio.open(
        tmp_path / "dem.tif",
        "w",
        transform=rasterio.Affine(0.25, 0, west, 0, -0.25, south + 40),
        **grid,
    ) as dem:
        dem.write(np.tile(300 + 0.2 * northing[:, None], 160), 1)
    trees = read_orchard_map(tmp_path / "m.geojson", MapOptions(terrain=tmp_path / "dem.tif"))
    assert trees.ground_m[[0, 7]].tolist() == pytest.approx([302, 303.4], abs=0.08)


def test_heights_from_a_handheld_gps_are_not_taken_for_hills(tmp_path):
    SHEET.assign(Elevation=np.random.default_rng(0).normal(240, 2, len(SHEET))).to_csv(
        tmp_path / "m.csv"
    )
    notices = []
    assert read_orchard_map(tmp_path / "m.csv", on_guess=notices.append).ground_m.isna().all()
    assert "taken as level" in notices[0]


def test_a_column_of_just_heights_is_asked_about(tmp_path):
    SHEET.assign(Height=2.2).to_csv(tmp_path / "m.csv")
    notices = []
    assert read_orchard_map(tmp_path / "m.csv", on_guess=notices.append).height_m.isna().all()
    assert "name it `tree height` or `elevation`" in notices[0]
