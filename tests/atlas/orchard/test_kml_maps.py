"""KML and KMZ, shaped as Google Earth, My Maps, ArcGIS and QGIS write them."""

import zipfile

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.orchard.maps.descriptions import Description
from ripemap_common.errors import RipemapError
from tests.support.map_files import (
    SPACED,
    folder,
    kml,
    line,
    pins,
    placemark,
    points,
    read,
    sizes,
    write_kml,
)

CELLS = {"Variety": "Granny Smith", "Block": "East", "Row": "17", "Tree height": "10 ft"}
ROWS = "".join(f"<tr><td>{name}</td><td>{value}</td></tr>" for name, value in CELLS.items())


def described(html):
    return f"<description><![CDATA[{html}]]></description>"


def each_cell(pattern):
    return "".join(pattern.format(*cell) for cell in CELLS.items())


ATTRIBUTES = {
    "table": described(f"<table>{ROWS}</table>"),
    "unescaped table": f"<description><table>{ROWS}</table></description>",
    "ArcGIS": described(
        "<html><body><table><tr><td>T1</td></tr><tr><td><table><tr><th>Field Name</th><th>Field "
        f"Value</th></tr><tr><td>Id</td><td>0</td></tr>{ROWS}<tr><td>Pos</td><td>&lt;Null&gt;</td>"
        "</tr></table></td></tr></table><script>row = 1;</script></body></html>"
    ),
    "headed table": described(
        f"<table><tr>{each_cell('<th>{0}</th>')}</tr><tr>{each_cell('<td>{1}</td>')}</tr></table>"
    ),
    "lines": described(each_cell("<b>{}:</b> {}<br>") + "Tree: leaning<br>Position: by the gate"),
    "one line": described(each_cell("{} = {}, ").rstrip(", ")),
    "My Maps": "<ExtendedData>"
    + each_cell('<Data name="{}"><value>{}</value></Data>')
    + "</ExtendedData>",
    "QGIS": '<ExtendedData><SchemaData schemaUrl="#s">'
    + each_cell('<SimpleData name="{}">{}</SimpleData>')
    + "</SchemaData></ExtendedData>",
}


@pytest.mark.parametrize("style", ATTRIBUTES)
def test_attributes_wherever_they_are_written(tmp_path, style):
    trees, _ = read(write_kml(tmp_path, pins("T", points(0, 3), ATTRIBUTES[style])))
    assert trees.tree_id.tolist() == ["T1", "T2", "T3"]
    assert sizes(trees, "block", "row", "variety") == {("East", "17", "Granny Smith"): 3}
    assert trees.height_m[0] == pytest.approx(3.048)


@given(st.lists(st.sampled_from(["<tr>", "<td>", "</td>", "<th>", "</table>", "a", ":", "<", "&"])))
def test_any_broken_description_is_read(parts):
    assert all(isinstance(value, str) for value in Description("".join(parts)).values.values())


def test_folders_give_blocks_and_rows(tmp_path):
    north = folder("North", *(folder(f"Row {n}", pins("T", points(4 * n))) for n in (1, 2)))
    south = folder("South", folder("Trees", folder("7", pins("T", points(40)))))
    trees, _ = read(write_kml(tmp_path, folder("My Places", north, south)))
    assert sizes(trees, "block", "row") == dict.fromkeys(
        [("North", "Row 1"), ("North", "Row 2"), ("South", "7")], 6
    )
    assert trees.tree_id[0] == "North-Row 1-T1"


def test_a_folder_of_many_rows_is_a_block(tmp_path):
    names = {"R1": 0, "Row 3-4": 40}
    blocks = [folder(n, pins(f"{x}-", points(x) + points(x + 4))) for n, x in names.items()]
    trees, _ = read(write_kml(tmp_path, *blocks))
    assert sizes(trees, "block", "row") == {(n, row): 6 for n in names for row in "12"}


def test_a_folder_of_pollinisers_is_a_variety_and_no_block(tmp_path):
    north, south = points(0, 12), points(40, 12)
    path = write_kml(
        tmp_path,
        folder("North Gala", pins("N", north[:-1])),
        folder("South Fuji", pins("S", south[:-1])),
        folder("Granny Smith", pins("P", [north[-1], south[-1]])),
    )
    assert sizes(read(path)[0], "block", "variety") == {
        ("North Gala", "Gala"): 11,
        ("North Gala", "Granny Smith"): 1,
        ("South Fuji", "Fuji"): 11,
        ("South Fuji", "Granny Smith"): 1,
    }


def test_rows_of_one_name_in_two_folders(tmp_path):
    blocks = [folder(n, placemark("Row 1", line(x))) for n, x in (("West", 0), ("East", 30))]
    trees, _ = read(write_kml(tmp_path, *blocks), **SPACED)
    assert sizes(trees, "block", "row") == {("West", "Row 1"): 6, ("East", "Row 1"): 6}


def test_untitled_shapes_are_told_apart(tmp_path):
    paths = [placemark("Untitled Path", line(x)) for x in (0, 4)]
    assert sizes(read(write_kml(tmp_path, *paths), **SPACED)[0], "row") == {"1": 6, "2": 6}
    outlines = [placemark("Untitled Polygon", shapely.box(x, 0, x + 8, 20)) for x in (0, 20)]
    assert sizes(read(write_kml(tmp_path, *outlines), **SPACED)[0], "block") == {"1": 20, "2": 20}


def test_label_points_are_not_trees(tmp_path):
    north, south = shapely.box(0, 0, 8, 20), shapely.box(20, 0, 28, 20)
    path = write_kml(
        tmp_path,
        placemark("North", shapely.GeometryCollection([north.centroid, north])),
        placemark("South", south),
        placemark("South", south.centroid),
    )
    trees, notices = read(path, **SPACED)
    assert sizes(trees, "block") == {"North": 20, "South": 20}
    assert "only labels" in notices


def test_what_is_no_placemark_is_listed(tmp_path):
    trees, notices = read(
        write_kml(
            tmp_path,
            pins("T", points(0)),
            "<GroundOverlay><name>ortho</name><LatLonBox><north>47</north><south>46</south>"
            "<east>12</east><west>11</west></LatLonBox></GroundOverlay>",
            "<NetworkLink><name>More</name><Link><href>more.kml</href></Link></NetworkLink>",
            "<Placemark><name>Address only</name></Placemark>",
            "<Placemark><name>Cut</name><Point><coordinates>11,</coordinates></Point></Placemark>",
        )
    )
    assert sizes(trees, "block") == {"": 6}
    assert all(f'"{name}"' in notices for name in ("ortho", "More", "Address only", "Cut"))


def test_a_map_that_is_only_a_link_says_so(tmp_path):
    link = "<NetworkLink><name>Live</name><Link><href>elsewhere.kml</href></Link></NetworkLink>"
    with pytest.raises(RipemapError, match=r'm\.kml: holds no.*network links.*"Live"'):
        read(write_kml(tmp_path, link))


def test_a_kmz_of_linked_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.kmz", "w") as kmz:
        links = "<NetworkLink><Link><href>layers/{}.kml</href></Link></NetworkLink>"
        kmz.writestr("doc.kml", kml(*map(links.format, ("North", "South"))))
        for name, east in (("North", 0), ("South", 30)):
            kmz.writestr(f"layers/{name}.kml", kml(pins(name[0], points(east)), name=""))
    trees, notices = read(tmp_path / "m.kmz")
    assert sizes(trees, "block") == {"North": 6, "South": 6}
    assert "left out" not in notices


def test_an_undeclared_prefix_and_a_height_above_the_ground(tmp_path):
    path = write_kml(tmp_path, pins("T", points(0)))
    text = path.read_text().replace("<Document>", '<Document xsi:schemaLocation="a">')
    path.write_text(text.replace(",0<", ",2<"))
    assert read(path)[0].ground_m.tolist() == [2] * 6
    mode = "<Point><altitudeMode>relativeToGround</altitudeMode>"
    path.write_text(path.read_text().replace("<Point>", mode))
    assert read(path)[0].ground_m.isna().all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kml("<Folder>" * 300, "</Folder>" * 300), "nested more than 200 deep"),
        (kml(pins("T", points(0)))[:-40], "not a readable map"),
        ('<!DOCTYPE kml [<!ENTITY a "b">]><kml/>', "entities"),
    ],
    ids=["deep", "cut", "entity"],
)
def test_a_bad_kml_names_the_cause(tmp_path, text, cause):
    (tmp_path / "m.kml").write_text(text)
    with pytest.raises(RipemapError, match=rf"m\.kml: .*{cause}"):
        read(tmp_path / "m.kml")
