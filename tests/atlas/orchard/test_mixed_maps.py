"""Maps with several kinds of shape, several layers, gaps, repeats and other units."""

import json
import zipfile

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.orchard.maps.features import read_points
from ripemap_common.errors import RipemapError
from tests.support.map_files import SPACED, line, points, read, sizes, write_layer
from tests.support.orchards import FRAME, grid_trees

NORTH, SOUTH = shapely.box(-2, -1, 6, 19), shapely.box(20, 0, 28, 20)


def named(tmp_path, shapes, **options):
    """Read a map of (name, shape) pairs."""
    names, shapes = zip(*shapes, strict=True)
    return read(write_layer(tmp_path / "m.geojson", shapes, name=names), **options)


def numbered(prefix, shapes):
    return [(f"{prefix}{n}", shape) for n, shape in enumerate(shapes)]


@pytest.mark.parametrize(
    "others",
    [
        [("Pump shed", shapely.Point(-14, 0))],
        [("Bienenstock", shapely.Point(-14, 0)), ("Treffpunkt", shapely.Point(0, 5))],
        [("Big oak tree", shapely.Point(-14, 0)), ("Dead tree", shapely.Point(0, 5))],
        [("Access road", line(-9, 60)), ("Packing shed", shapely.box(30, 0, 45, 20))],
        numbered("post ", [shapely.Point(x, y) for x in (0, 4, 8) for y in (-2, 12)]),
    ],
)
def test_what_lies_among_rows_is_named_as_unused(tmp_path, others):
    rows = numbered("Row ", map(line, (0, 4, 8)))
    trees, notices = named(tmp_path, [*rows, *others], **SPACED)
    assert sizes(trees, "row") == {"Row 0": 6, "Row 1": 6, "Row 2": 6}
    assert all(f'"{name}"' in notices for name, _ in others)


def test_a_pin_among_tree_points_is_unused_but_a_remark_is_a_tree(tmp_path):
    *row, last = points(0)
    others = [("by the gate", last), ("Meeting place", shapely.Point(30, 0))]
    trees, notices = named(tmp_path, [*numbered("T", row), *others])
    assert trees.tree_id.tolist() == ["T0", "T1", "T2", "T3", "T4", "by the gate"]
    assert "Meeting place" in notices


@pytest.mark.parametrize(
    "north", [numbered("Row ", [line(0, 6)]), numbered("T", points(0, 4))], ids=["rows", "points"]
)
def test_each_block_is_read_from_what_it_has(tmp_path, north):
    shapes = [("North", NORTH), ("South", SOUTH), *north]
    assert sizes(named(tmp_path, shapes, **SPACED)[0], "block") == {"North": 4, "South": 20}
    trees, notices = named(tmp_path, shapes, tree_spacing=2)
    assert sizes(trees, "block") == {"North": 4}
    assert 'left out "South"' in notices
    assert "row_spacing" in notices


def test_only_rows_without_points_are_laid_out(tmp_path):
    rows = numbered("Row ", map(line, (0, 4, 8)))
    trees, _ = named(tmp_path, [*rows, *numbered("T", points(0) + points(5.3))], **SPACED)
    assert len(trees) == 18
    assert trees.tree_id[12:].tolist() == [f"Row 2-{n}" for n in range(1, 7)]


def test_a_farms_boundary_is_no_block(tmp_path):
    blocks = [("Smiths", shapely.box(-50, -50, 90, 90)), ("North", NORTH), ("South", SOUTH)]
    trees, notices = named(tmp_path, [*blocks, *numbered("T", points(0))], **SPACED)
    assert sizes(trees, "block") == {"North": 6, "South": 20}
    assert 'left out "Smiths"' in notices


def test_a_block_may_be_named_after_a_landmark(tmp_path):
    shapes = [("Pond", NORTH), ("South", SOUTH), ("Barn", shapely.box(40, 0, 46, 8))]
    trees, notices = named(tmp_path, shapes, **SPACED)
    assert sizes(trees, "block") == {"Pond": 20, "South": 20}
    assert 'left out "Barn"' in notices


def test_a_block_in_two_parts_and_an_outline_drawn_as_a_line(tmp_path):
    ring = shapely.LineString(shapely.box(50, 0, 58, 20).exterior)
    trees, _ = named(tmp_path, [("A", shapely.MultiPolygon([NORTH, SOUTH])), ("B", ring)], **SPACED)
    rows = [*(("A", row) for row in "1234"), ("B", "1"), ("B", "2")]
    assert sizes(trees, "block", "row") == dict.fromkeys(rows, 10)


def test_lines_of_one_name_are_one_row_only_end_to_end(tmp_path):
    shapes = [("A", line(0)), ("A", line(0, south=14)), ("B", line(4)), ("B", line(8))]
    assert sizes(named(tmp_path, shapes, **SPACED)[0], "row") == {"A": 12, "B (1)": 6, "B (2)": 6}


@given(st.lists(st.sampled_from(["point", "row", "trees", "block"]), min_size=1, max_size=5))
def test_every_shape_is_used_or_listed(tmp_path_factory, kinds):
    def shapes_at(kind, x):
        return {
            "point": [shapely.Point(x, 3)],
            "row": [line(x)],
            "trees": points(x),
            "block": [shapely.box(x, 0, x + 8, 20)],
        }[kind]

    shapes = [
        (f"S{n}.{k}", shape)
        for n, kind in enumerate(kinds)
        for k, shape in enumerate(shapes_at(kind, 50 * n))
    ]
    trees, notices = named(tmp_path_factory.mktemp("map"), shapes, **SPACED)
    used = {*trees.tree_id, *trees.row, *trees.block}
    assert all(name in used or f'"{name}"' in notices for name, _ in shapes)


def test_layers_of_blocks_of_other_things_and_of_copies(tmp_path):
    path = tmp_path / "m.gpkg"
    for layer, east in (("north", 0), ("south", 30), ("north_old", 0)):
        write_layer(path, points(east), layer, 32632, id=range(1, 7))
    write_layer(path, [shapely.Point(x, 40) for x in range(0, 90, 10)], "soil_sensors")
    write_layer(path, [line(-9, 50)], "roads")
    trees, notices = read(path, **SPACED)
    assert trees.tree_id.tolist() == [f"{b}-{n}" for b in ("north", "south") for n in range(1, 7)]
    assert all(f"of {layer}" in notices for layer in ("north_old", "soil_sensors", "roads"))


def test_a_zipped_file_geodatabase(tmp_path):
    trees = geopandas.read_file(write_layer(tmp_path / "m.geojson", points(0), name=[*"abcdef"]))
    trees.to_file(tmp_path / "farm.gdb", driver="OpenFileGDB")
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        for file in (tmp_path / "farm.gdb").iterdir():
            archive.write(file, f"farm.gdb/{file.name}")
    assert read(tmp_path / "m.zip")[0].tree_id.tolist() == [*"abcdef"]


def test_deep_collections_and_features_without_geometry(tmp_path):
    deep = {"type": "MultiPoint", "coordinates": [[11, 46], [11, 46.00001]]}
    for _ in range(6):
        deep = {"type": "GeometryCollection", "geometries": [deep]}
    shapes = [None, deep, {"type": "MultiPoint", "coordinates": []}]
    shapes.append({"type": "Point", "coordinates": [0, 0]})
    features = [{"type": "Feature", "properties": {}, "geometry": shape} for shape in shapes]
    path = tmp_path / "m.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    trees, notices = read(path)
    assert trees.lat.tolist() == [46, 46.00001]
    assert "feature 1, feature 3, feature 4: it has no coordinates" in notices
    # `match` prints a line for each point, so it cannot leave one out.
    with pytest.raises(RipemapError, match="no coordinates for feature 1"):
        read_points(path)


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"id": [0] * 10}, [f"{row}-{n}" for row in (1, 2) for n in range(1, 6)]),
        ({"id": [0] * 10, "name": [*"abcdefghij"]}, [*"abcdefghij"]),
        (
            {"id": [5, 4, 3, 2, 1] * 2, "row": [*"AAAAABBBBB"]},
            [f"{row}-{n}" for row in "AB" for n in (5, 4, 3, 2, 1)],
        ),
        ({"id": [*"abcdefghia"]}, ["a (1)", *"bcdefghi", "a (2)"]),
    ],
)
def test_ids_that_repeat(tmp_path, columns, ids):
    trees, notices = read(write_layer(tmp_path / "m.shp", points(0, 5) + points(4, 5), **columns))
    assert trees.tree_id.tolist() == ids
    assert "ids repeat" in notices or "same id" in notices


def test_a_shapefiles_zeros_are_unknowns(tmp_path):
    path = write_layer(tmp_path / "m.shp", [line(0), line(4)], Id=[0, 0], spacing=[5, 0])
    trees, notices = read(path, tree_spacing=2)
    assert sizes(trees, "row") == {"1": 3, "2": 6}
    assert "tree_spacing of 0" in notices


@pytest.mark.parametrize(
    ("crs", "z", "columns", "guessed"),
    [
        ("EPSG:2286+6360", 1000, {}, False),
        ("EPSG:2286+5703", 304.8, {}, False),
        ("EPSG:32610+6360", 1000, {}, False),
        ("EPSG:2286", 1000, {}, True),
        ("EPSG:2286", 0, {"elevation": 1000}, True),
        ("EPSG:2286", 0, {"elevation_m": 304.8}, False),
        ("EPSG:32610", 0, {"Elevation (ft)": 1000}, False),
    ],
)
def test_heights_in_feet(tmp_path, crs, z, columns, guessed):
    shapes = [shapely.Point(700_000, 450_000 + 4 * n, z) for n in range(3)]
    geopandas.GeoDataFrame(geometry=shapes, crs=crs).assign(**columns).to_file(tmp_path / "m.gpkg")
    trees, notices = read(tmp_path / "m.gpkg")
    assert trees.ground_m.tolist() == pytest.approx([304.8] * 3, abs=0.01)
    assert ("taken to be" in notices) == guessed


def test_a_geotiff_in_feet(tmp_path):
    corner = rasterio.Affine(0.01, 0, FRAME.lon - 0.02, 0, -0.01, FRAME.lat + 0.02)
    with rasterio.open(tmp_path / "dem.tif", "w", "GTiff", 4, 4, 1, 4326, corner, "float32") as dem:
        dem.write(np.full((4, 4), 1000.0), 1)
        dem.units = ["ft"]
    trees, _ = read(write_layer(tmp_path / "m.geojson", points(0)), terrain=tmp_path / "dem.tif")
    assert trees.ground_m.tolist() == pytest.approx([304.8] * 6)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("name", "crs", "cause"),
    [
        ("m.dxf", None, "Ripemap reads GeoJSON, GeoPackage"),
        ("m.shp", None, "not degrees"),
        ("m.geojson", None, "not degrees"),
        ("m.gpkg", 'LOCAL_CS["Site",UNIT["metre",1]]', "coordinates are local"),
    ],
)
def test_local_coordinates_are_refused(tmp_path, name, crs, cause):
    geopandas.GeoDataFrame(geometry=points(10, 2, 10), crs=crs).to_file(tmp_path / name)
    with pytest.raises(RipemapError, match=cause):
        read(tmp_path / name)


ENDS = FRAME.to_degrees(np.array([(0, 0), (0, 10), (4, 0), (4, 10)], float))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "header",
    [
        ["start_lon", "start_lat", "end_lon", "end_lat"],
        ["Longitude (start)", "Latitude (start)", "Longitude (end)", "Latitude (end)"],
        ["X1", "Y1", "X2", "Y2"],
        ["From Long", "From Lat", "To Long", "To Lat"],
    ],
)
def test_a_sheet_of_rows_with_a_totals_line(tmp_path, header, suffix):
    rows = pd.DataFrame(ENDS.reshape(2, 4), ["7", "8"], header).assign(Trees=[3, 6])
    rows.loc["Total"] = rows.sum()
    write = rows.to_csv if suffix == "csv" else rows.to_excel
    write(tmp_path / f"m.{suffix}", index_label="Row")
    trees, notices = read(tmp_path / f"m.{suffix}")
    assert sizes(trees, "row") == {"7": 3, "8": 6}
    assert trees[["lon", "lat"]].to_numpy()[[0, 2, 3, 8]] == pytest.approx(ENDS, abs=1e-8)
    assert notices.endswith("left out totals or notes: line 4")


def test_a_sheet_with_a_line_for_each_end(tmp_path):
    ends = pd.DataFrame(ENDS, columns=["lon", "lat"]).assign(
        row=[*"AABB"], end=["End", "Start"] * 2
    )
    ends.to_csv(tmp_path / "m.csv", index=False)
    trees, _ = read(tmp_path / "m.csv", tree_spacing=5)
    assert trees.tree_id.tolist() == [f"{row}-{n}" for row in "AB" for n in (1, 2, 3)]
    assert trees.lat[0] == pytest.approx(ENDS[1, 1], abs=1e-8)


def test_a_workbook_with_a_sheet_for_each_block(tmp_path):
    trees = grid_trees(2, 6)[["tree_id", "lon", "lat"]]
    with pd.ExcelWriter(tmp_path / "m.xlsx") as book:
        trees[:6].to_excel(book, sheet_name="West")
        trees[6:].to_excel(book, sheet_name="East - Fuji")
        pd.DataFrame({"spray": ["oil"]}).to_excel(book, sheet_name="Diary")
    found, notices = read(tmp_path / "m.xlsx")
    assert sizes(found, "block", "variety") == {("West", ""): 6, ("East - Fuji", "Fuji"): 6}
    assert '"Diary"' in notices
