"""Varieties in the names of blocks, rows and trees."""

import pytest
import shapely

from ripemap_atlas.orchard.varieties import Varieties, read_varieties
from tests.support.map_files import SPACED, line, points, read, sizes, write_layer

RULES = read_varieties()


@pytest.mark.parametrize(
    ("name", "variety"),
    [
        *(
            (name, "Granny Smith")
            for name in (
                *("Block B - Granny Smith", "granny_smith_2019", "B3GrannySmith", "GRANNY SMITHS"),
                *("Granny Smith (ex Gala)", "Red Barn, Granny Smith", "Williams Road Granny Smith"),
            )
        ),
        *((name, "Gala") for name in ("Buckeye Gala", "Gala/M9", "Red Gala", "Green Lane Gala")),
        ("Pink Lady®", "Pink Lady"),
        ("Washington Red Delicious", "Red Delicious"),
        ("Golden Delicious Reinders", "Golden Delicious / Reinders"),
        ("Block 3 Golden", "Golden"),
        ("Bramley's Seedling", "Bramley"),
        ("Beurré d'Anjou", "Anjou"),
        ("Abate Fétel", "Abate Fetel"),
        ("Williams Pride", "Williams' Pride"),
        ("Gala & Fuji", "Gala / Fuji"),
    ],
)
def test_a_variety_is_found_in_a_name(name, variety):
    assert RULES.named_in(name) == variety
    assert RULES.knows(name)
    assert RULES.rule(name) == RULES.rule(variety) == RULES.rule(variety.split(" / ")[0])


@pytest.mark.parametrize(
    "name",
    [
        *("Williams Road", "Bartlett's", "Empire Farm", "Golden Valley", "Conference Centre"),
        *("Galapagos", "Fujiwara", "Red Barn", "Green block", "next to Granny Smith", ""),
    ],
)
def test_a_misleading_name_holds_no_variety(name):
    assert (RULES.named_in(name), RULES.knows(name)) == (None, False)
    assert RULES.rule(name) == RULES.rule(None)


@pytest.mark.parametrize(
    "name", ["Gala / Granny Smith", "Red Anjou", "Red Golden Delicious", "Golden Russet"]
)
def test_colour_is_not_judged_where_the_variety_is_in_doubt(name):
    assert (RULES.rule(name).ripe_at, RULES.knows(name)) == (None, False)
    assert RULES.named_in(name) == name


def test_a_growers_own_rows_are_found_and_the_longest_wins(tmp_path):
    (tmp_path / "v.csv").write_text(
        "variety,colour,ripe_at\nTopaz,red,\nBuckeye Gala,red,0.8\nRed Anjou,red,0.9\n"
    )
    own = read_varieties(tmp_path / "v.csv")
    names = ("East Topaz", "7 Buckeye Gala", "Red Anjou block", "Ultima Gala")
    assert [own.rule(name).ripe_at for name in names] == [0.76, 0.8, 0.9, 0.66]
    path = write_layer(tmp_path / "m.geojson", [line(0)], name=["Row 1 Topaz"])
    assert set(read(path, own)[0].variety) == {"Topaz"}


def test_an_exact_rule_allows_no_other_word():
    assert RULES.exact_rule("granny-smith").colour == "green"
    assert RULES.exact_rule("gala scab") is None


def test_asking_does_not_change_what_is_stored():
    rules = read_varieties()
    stored = rules.model_dump_json()
    rules.rule("Buckeye Gala")
    assert rules.model_dump_json() == stored
    assert rules == Varieties.model_validate_json(stored)


def test_the_nearest_name_gives_a_trees_variety(tmp_path):
    shapes = {
        "Block B - Granny Smith": shapely.box(-2, -1, 6, 19),
        "Row 1": line(0),
        "Row 2 Fuji": line(4),
        "Gala and Golden Delicious": shapely.box(20, 0, 28, 20),
        "Williams Road": shapely.box(40, 0, 48, 20),
    }
    path = write_layer(tmp_path / "m.geojson", [*shapes.values()], name=[*shapes])
    trees, notices = read(path, **SPACED)
    assert sizes(trees, "variety") == {
        "Granny Smith": 6,
        "Fuji": 6,
        "Gala and Golden Delicious": 20,
        "": 20,
    }
    assert 'Granny Smith from "Block B - Granny Smith"' in notices
    assert 'colour is not judged, in "Gala and Golden Delicious"' in notices


def test_a_column_outranks_a_name(tmp_path):
    variety = ["Fuji", None, None]
    path = write_layer(tmp_path / "m.gpkg", points(0, 3), block=["Mutsu 2"] * 3, variety=variety)
    assert read(path)[0].variety.tolist() == ["Fuji", "Mutsu", "Mutsu"]


def test_a_row_keeps_its_blocks_variety_beyond_the_outline(tmp_path):
    shapes = [shapely.box(-2, 0, 2, 20), line(0, 30)]
    path = write_layer(tmp_path / "m.geojson", shapes, variety=["Bramley", None])
    assert sizes(read(path, **SPACED)[0], "variety") == {"Bramley": 16}
