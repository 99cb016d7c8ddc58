"""Alignment, on simulated flights and on a real one."""

import numpy as np
import pandas as pd
import pytest

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.orchard.maps.reading import read_orchard_map
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import Envelope
from ripemap_simulator.truth import tree_table, write_map
from tests.support.commands import answers, json_lines, ripemap, table
from tests.support.orchards import received_photo, record_and_derive
from tests.support.simulated_flights import examine_flight, score_detections


@pytest.fixture(scope="module")
def whole():
    return examine_flight(11, rows=2, trees_per_row=16, slope=0.1)


@pytest.fixture(scope="module")
def mid_block():
    return examine_flight(12, mid_block=True, drones=1, overlap=0.65)


def stored(path, flown, order=slice(None), with_map=True):
    """An atlas of the flight with its ordinary tags, and the map's file."""
    map_file = path.with_suffix(".geojson")
    write_map(map_file, flown.scenario, flown.orchard)
    received_photos = [
        received_photo(n, f"{n}.jpg", None).model_copy(
            update={
                "drone": None,
                "examined": e.model_copy(update={"envelope": Envelope(name=f"{n}.jpg")}),
            }
        )
        for n, e in enumerate(flown.ordinary)
    ]
    with GeoPackage(path, write=True) as atlas:
        if with_map:
            save_map(atlas, "orchard", read_orchard_map(map_file))
        for part in (received_photos[order][:3], received_photos[order][3:]):
            record_and_derive(atlas, *part)
    return map_file


def test_an_ordinary_drone_finds_the_right_trees_on_a_slope(whole):
    fruit = score_detections(whole, whole.ordinary)
    assert fruit.tree.mean() > 0.85 > 0.4 > fruit.plain_tree.mean()
    assert (fruit.sure & ~fruit.tree).mean() < 0.03


def test_the_order_of_arrival_and_a_late_map_change_nothing(whole, tmp_path):
    stored(tmp_path / "a.gpkg", whole)
    map_file = stored(tmp_path / "b.gpkg", whole, slice(None, None, -1), with_map=False)
    ripemap("align", "--atlas", tmp_path / "b.gpkg", "--orchard", map_file)
    assert answers(tmp_path / "a.gpkg") == answers(tmp_path / "b.gpkg")


def test_flying_twice_does_not_raise_the_count(whole, tmp_path):
    again = [
        e.model_copy(
            update={
                "photo_id": e.photo_id[::-1],
                "tags": e.tags.model_copy(update={"serial": f"{e.tags.serial}b"}),
            }
        )
        for e in whole.rtk
    ]
    stored(tmp_path / "once.gpkg", whole)
    stored(tmp_path / "twice.gpkg", whole._replace(ordinary=whole.ordinary + again))
    once, twice = (
        sum(t["fruit"] for t in table(tmp_path / f"{n}.gpkg", "trees")) for n in ("once", "twice")
    )
    assert twice == pytest.approx(once, rel=0.07)


def test_rows_found_without_a_map_serve_as_one(tmp_path):
    flown = examine_flight(13, rows=2, trees_per_row=16, gap_share=0)
    atlas, found = tmp_path / "a.gpkg", tmp_path / "rows.geojson"
    stored(atlas, flown._replace(ordinary=flown.rtk), with_map=False)
    assert "2 rows" in ripemap("rows", "--atlas", atlas, "--out", found)[0]
    ripemap("align", "--atlas", atlas, "--orchard", found)
    trees, true = (
        pd.DataFrame(table(atlas, "trees")),
        Orchard(tree_table(flown.scenario, flown.orchard)),
    )
    distances, nearest = true.index.query(true.frame.to_metres(trees[["lon", "lat"]].to_numpy()))
    assert len(set(nearest)) >= 30
    assert np.median(distances) < 0.3


def test_mid_block_falls_back_until_a_tree_is_pinned(mid_block, tmp_path):
    atlas = tmp_path / "a.gpkg"
    stored(atlas, mid_block)
    assert not any(row["tree_id"] for row in table(atlas, "detections"))
    assert "In doubt" in ripemap("status", "--atlas", atlas)[0]
    assert {run["sure_of"] for run in json_lines("picklist", "--atlas", atlas, "--nearly")} <= {
        "row",
        "block",
    }

    true = Orchard(tree_table(mid_block.scenario, mid_block.orchard))
    feet = camera_of(mid_block.rtk[2].tags, true.frame).project(np.pad(true.xy, ((0, 0), (0, 1))))
    tree = np.nanargmin(np.linalg.norm(feet - (2000, 1400), axis=1))
    (report,) = json_lines(
        "align", "--atlas", atlas, "--pin", "2.jpg", *feet[tree], "--tree", true.trees.tree_id[tree]
    )
    assert report["tree_confidence"] > 0.5
    pinned = [
        row
        for row in table(atlas, "detections")
        if row["photo_id"] == mid_block.ordinary[2].photo_id
    ]
    assert np.median([row["confidence"] for row in pinned]) > 0.9
    trees = pd.DataFrame(table(atlas, "trees")).set_index("tree_id").loc[true.trees.tree_id]
    trees["crop"] = np.bincount(mid_block.orchard.fruit.tree, minlength=len(true))
    # One side shows half as much, so only trees seen from both can be compared with their crop.
    all_round = trees[trees.sides == 2]
    assert len(all_round) > 30
    assert all_round.fruit.corr(all_round.crop) > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fix", [{"lat": 46.43}, {"lon": 101.28, "lat": 0.0001}])
def test_one_bad_fix_does_not_spoil_its_flight(whole, tmp_path, fix):
    photos = list(whole.ordinary)
    tags = photos[4].tags
    photos[4] = photos[4].model_copy(
        update={"tags": tags.model_copy(update={"pose": tags.pose.model_copy(update=fix)})}
    )
    stored(tmp_path / "a.gpkg", whole._replace(ordinary=photos))
    assert (
        np.mean([tree["fruit"] is not None for tree in table(tmp_path / "a.gpkg", "trees")]) > 0.9
    )
