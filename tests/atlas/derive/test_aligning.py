"""Live and final alignment of stored flights, against the simulator's truth."""

import numpy as np
import pandas as pd
import pytest

from ripemap_atlas.derive import scheduler
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.recording import record
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.store.address import Address
from ripemap_simulator.truth import tree_table
from tests.support.commands import answers, json_lines, ripemap, table
from tests.support.orchards import record_and_derive
from tests.support.simulated_flights import (
    as_received,
    examine_flight,
    new_atlas,
    score_detections,
    score_flight,
)


@pytest.fixture(scope="module")
def whole():
    return examine_flight(11, rows=2, trees_per_row=16, slope=0.1)


@pytest.fixture(scope="module")
def mid_block():
    return examine_flight(12, mid_block=True, drones=1, overlap=0.7)


def stored(path, flight, order=slice(None), with_map=True):
    """Write an atlas of the flight with its ordinary tags. Returns the map's file."""
    photos = as_received(flight.ordinary)[order]
    with new_atlas(path, flight, with_map) as atlas:
        for part in (photos[:3], photos[3:]):
            record_and_derive(atlas, *part)
    return path.with_suffix(".geojson")


def test_an_ordinary_drone_finds_the_right_trees_on_a_slope(whole):
    fruit = score_flight(whole, whole.ordinary)
    assert fruit.tree.mean() > 0.85 > 0.4 > fruit.plain_tree.mean()
    assert (fruit.confident & ~fruit.tree).mean() < 0.03


def test_the_order_of_arrival_and_a_late_map_change_nothing(whole, tmp_path):
    stored(tmp_path / "a.gpkg", whole)
    map_file = stored(tmp_path / "b.gpkg", whole, slice(None, None, -1), with_map=False)
    ripemap("align", "--atlas", tmp_path / "b.gpkg", "--orchard", map_file)
    wanted = answers(tmp_path / "a.gpkg")
    assert any(row["tree_id"] for row in wanted["detections"])
    assert answers(tmp_path / "b.gpkg") == wanted


def test_live_alignment_finds_the_right_trees_and_leaves_no_trace(whole, tmp_path, monkeypatch):
    # Every step aligns live, and no flight goes quiet, however slow the machine is.
    monkeypatch.setattr(scheduler, "FIRST_LIVE_WAIT_S", 0)
    monkeypatch.setattr(scheduler, "LIVE_TIME_SHARE", 1)
    monkeypatch.setattr(scheduler, "QUIET_S", 1e6)
    # Each of the two drones takes five photos, so its window has to move on.
    monkeypatch.setattr(scheduler, "LIVE_WINDOW_PHOTOS", 4)
    photos = as_received(whole.ordinary)
    with new_atlas(tmp_path / "never.gpkg", whole) as atlas:
        record(atlas, "source", photos)
        scheduler.Deriver(atlas, align=False).finish()
        by_tags = score_detections(atlas, whole, whole.ordinary)
        scheduler.Deriver(atlas).finish()
        wanted = answers(atlas.address)

    with new_atlas(tmp_path / "live.gpkg", whole) as atlas:
        deriver = scheduler.Deriver(atlas)
        for batch in (photos[:4], photos[4:5], photos[5:9], photos[9:]):
            record(atlas, "source", batch)
            while deriver.step():
                pass
        live = score_detections(atlas, whole, whole.ordinary)
        assert len(live) == len(by_tags) > 1000
        assert live.tree.mean() > 0.85 > 0.4 > max(by_tags.tree.mean(), by_tags.plain_tree.mean())
        assert (live.confident & ~live.tree).mean() < 0.03
        assert answers(atlas.address) != wanted
        deriver.finish()
        assert answers(atlas.address) == wanted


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
    assert once > 0
    assert twice == pytest.approx(once, rel=0.07)


def test_rows_found_without_a_map_serve_as_one(tmp_path):
    flight = examine_flight(13, rows=2, trees_per_row=16, gap_share=0)
    atlas, found = tmp_path / "a.gpkg", tmp_path / "rows.geojson"
    stored(atlas, flight._replace(ordinary=flight.rtk), with_map=False)
    assert "2 rows" in ripemap("rows", "--atlas", atlas, "--out", found)[0]
    ripemap("align", "--atlas", atlas, "--orchard", found)
    trees, true = (
        pd.DataFrame(table(atlas, "trees")),
        Orchard(tree_table(flight.scenario, flight.orchard)),
    )
    distances, nearest = true.index.query(true.frame.to_metres(trees[["lon", "lat"]].to_numpy()))
    assert len(set(nearest)) >= 30
    assert np.median(distances) < 0.3


def test_mid_block_falls_back_until_a_tree_is_pinned(mid_block, tmp_path):
    atlas = tmp_path / "a.gpkg"
    stored(atlas, mid_block)
    assert {row["tree_id"] for row in table(atlas, "detections")} == {None}
    assert "In doubt" in ripemap("status", "--atlas", atlas)[0]
    runs = json_lines("picklist", "--atlas", atlas, "--nearly")
    assert sum(run["trees"] for run in runs) > 30
    for run in runs:
        assert run["sure_of"] in ("row", "block")
        assert (run["first_tree"], run["where"].endswith("in doubt")) == (None, True)

    true = Orchard(tree_table(mid_block.scenario, mid_block.orchard))
    feet = camera_of(mid_block.rtk[2].tags, true.frame).project(np.pad(true.xy, ((0, 0), (0, 1))))
    tree = np.nanargmin(np.linalg.norm(feet - (2000, 1400), axis=1))
    ripemap(
        "align", "--atlas", atlas, "--pin", "2.jpg", *feet[tree], "--tree", true.trees.tree_id[tree]
    )
    # The pin holds for its own side of the rows, which shares no ties with the other side.
    with open_atlas(Address(atlas)) as store:
        scored = score_detections(store, mid_block, mid_block.ordinary)
    assert scored.named.mean() > 0.35
    assert scored.tree[scored.named].mean() > 0.85
    assert (scored.confident & ~scored.tree).mean() < 0.02
    pinned = [
        row
        for row in table(atlas, "detections")
        if row["photo_id"] == mid_block.ordinary[2].photo_id and not row["fallen"]
    ]
    assert np.median([row["confidence"] for row in pinned]) > 0.9
    trees = pd.DataFrame(table(atlas, "trees")).set_index("tree_id").loc[true.trees.tree_id]
    fruit = mid_block.orchard.fruit
    trees["crop"] = np.bincount(fruit.tree[~fruit.fallen], minlength=len(true))
    # At the edge of the photos only treetops show, which must not pass for bare trees.
    assert (trees.crop[trees.status == "no_fruit"] < 10).all()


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
