"""Maps and variety rules that the first release (a33a031) read rightly still give what they gave.

That commit wrote both fixtures. released/map_ids.json has its `read_orchard_map` of each of `MAPS`,
with `SPACED`. released/varieties.json is its `read_varieties(file).model_dump_json()`, for a file
with the rows `Topaz,red,`, `Rubín Star,red,0.8` and `bicolour,bicolour,0.5`.
"""

import json

import pytest
import shapely

from ripemap_atlas.orchard.varieties import Varieties
from tests.support.map_files import (
    SPACED,
    folder,
    kml,
    line,
    pins,
    placemark,
    points,
    read,
    write_layer,
)
from tests.support.paths import RELEASED

GRID = points(0, 3) + points(4, 3)[::-1]
BOX = shapely.box(-2, -1, 6, 5)


def in_kml(*content):
    return lambda path: path.write_text(kml(*content))


def in_layers(**layers):
    return lambda path: [write_layer(path, shapes, name) for name, shapes in layers.items()]


MAPS = {
    "unnamed.kml": in_kml(folder("Untitled layer", pins(None, GRID))),
    "order.kml": in_kml(folder("Rows", placemark("", line(0, 4))), placemark("", line(4, 2))),
    "ids.kml": in_kml(*(placemark(f"T{n}", p, "", f'id="p{n}"') for n, p in enumerate(GRID))),
    "outline.kml": in_kml(folder("East", pins(None, GRID)), placemark("Gala block", BOX)),
    "untitled.kml": in_kml(placemark("Untitled Polygon", BOX)),
    "by_gdal.kml": lambda path: write_layer(path, GRID, row=[1, 1, 1, 2, 2, 2]),
    "layers.gpkg": in_layers(young=GRID[:3], old=GRID[3:]),
    "kinds.gpkg": in_layers(blocks=[BOX], rows=[line(4, 2), line(0, 2)], trees=GRID),
    "gap.geojson": lambda path: write_layer(
        path, [shapely.MultiLineString([line(0, 2), line(0, 2, 8)]), line(4, 2)], name=["A", None]
    ),
}


@pytest.mark.parametrize("name", MAPS)
def test_trees_keep_their_ids(tmp_path, name):
    MAPS[name](tmp_path / name)
    trees, _ = read(tmp_path / name, **SPACED)
    found = {tree.tree_id: [round(tree.lon, 7), round(tree.lat, 7)] for tree in trees.itertuples()}
    assert found == json.loads((RELEASED / "map_ids.json").read_text())[name]


def test_stored_rules_load_and_find_varieties_in_names():
    rules = Varieties.model_validate_json((RELEASED / "varieties.json").read_text())
    names = (
        "Topaz",
        "East Topaz",
        "2 Rubin Star",
        "Buckeye Gala",
        "B Granny Smith",
        "Mutsu",
        "Envy",
    )
    assert [rules.rule(name).ripe_at for name in names] == [0.76, 0.76, 0.8, 0.5, None, None, 0.5]
