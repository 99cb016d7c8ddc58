"""From fruit in pixels to figures for trees, with fruit at known places."""

import pytest

from ripemap_atlas.derive.advice import advice
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.geometry.resolution import resolution_of
from ripemap_atlas.harvest.status import TOO_FEW_TO_JUDGE
from ripemap_atlas.records import SCALE_UNKNOWN
from ripemap_schemas.examined import Prediction
from tests.support.commands import table
from tests.support.orchards import (
    EAST,
    RTK,
    WEST,
    grid_trees,
    posed_tags,
    received_photo,
    record_and_derive,
    view_of_tree,
)


def trees_after(atlas, *views, variety="Gala"):
    save_map(atlas, "orchard", grid_trees(1, 30).assign(variety=variety))
    record_and_derive(atlas, *(received_photo(n, *view) for n, view in enumerate(views)))
    return {tree["tree_id"]: tree for tree in table(atlas.address, "trees")}


def test_a_ray_meets_the_canopy_and_not_the_ground_behind(atlas):
    trees = trees_after(atlas, view_of_tree("a", WEST, north=1.5))
    assert {row["tree_id"] for row in table(atlas.address, "detections")} == {"1-6"}
    assert [trees[name]["status"] for name in ("1-6", "1-3", "1-30")] == [
        "ready",
        "no_fruit",
        "not_seen",
    ]


def test_a_second_look_adds_nothing(atlas):
    tree = trees_after(
        atlas, *(view_of_tree(str(north), WEST, north=north) for north in (4, 5, 6))
    )["1-6"]
    assert (tree["fruit"], tree["views"], tree["sides"]) == (pytest.approx(20, abs=2), 3, 1)


def test_the_other_side_adds_its_own_fruit(atlas):
    tree = trees_after(atlas, view_of_tree("a", WEST), view_of_tree("b", EAST, ripeness=0.1))["1-6"]
    assert (tree["fruit"], tree["sides"], tree["status"]) == (pytest.approx(40, abs=4), 2, "nearly")


def test_a_tree_shows_its_latest_survey_whichever_arrives_last(atlas):
    tree = trees_after(
        atlas, view_of_tree("a", WEST), view_of_tree("b", WEST, 8, 0.1, day="06-01")
    )["1-6"]
    assert (tree["survey"], tree["status"]) == ("2026-09-14", "ready")
    assert (
        len([row for row in table(atlas.address, "tree_surveys") if row["tree_id"] == "1-6"]) == 2
    )


def test_a_later_photo_that_counts_nothing_wipes_nothing(atlas):
    later = "b", posed_tags(0, 5, "2026-09-15T10:00:00", height_m=60), []
    assert trees_after(atlas, view_of_tree("a", WEST), later)["1-6"]["status"] == "ready"


def test_a_green_variety_is_counted_but_not_judged(atlas):
    tree = trees_after(atlas, view_of_tree("a", WEST), variety="granny smith")["1-6"]
    assert (tree["status"], tree["ripe_share"], round(tree["fruit"], -1)) == ("unclear", None, 20)
    assert "Colour cannot tell" in " ".join(advice(atlas))


def test_a_coarse_photo_leaves_its_trees_unclear_and_says_how_low_to_fly(atlas):
    tags = posed_tags(0, 5, height_m=60, **RTK)
    scale = resolution_of(tags, 70)
    assert scale == (pytest.approx(3000 * 0.07 / 58.5), False, pytest.approx(22.5))
    prediction = Prediction(
        model="fruit", version="1", fruit_mm=70, fruit_px=scale.fruit_px, highest_m=scale.highest_m
    )
    tree = trees_after(atlas, ("a", tags, [prediction]))["1-6"]
    assert (tree["status"], tree["fruit"]) == ("unclear", None)
    assert "Fly at 22 m or lower" in " ".join(advice(atlas))


def test_without_a_map_fruit_gathers_in_cells_once(atlas):
    record_and_derive(atlas, *(received_photo(n, *view_of_tree(str(n), WEST)) for n in range(2)))
    counts = [cell["fruit"] for cell in table(atlas.address, "cells") if cell["fruit"]]
    assert 20 <= sum(counts) < 40


def changed(view, **fields):
    name, tags, (prediction,) = view
    return name, tags, [prediction.model_copy(update=fields)]


def test_a_photo_searched_at_an_unconfirmed_scale_never_gives_no_fruit(atlas):
    tree = trees_after(atlas, changed(view_of_tree("a", WEST, count=0), found_px=None))["1-6"]
    assert (tree["status"], tree["note"]) == ("unclear", SCALE_UNKNOWN)


def test_too_few_fruit_cannot_tell_ready_from_not_ready(atlas):
    views = view_of_tree("a", WEST, count=4), view_of_tree("b", EAST, count=2, ripeness=0.1)
    tree = trees_after(atlas, *views)["1-6"]
    assert tree["ripe_share_low"] < 0.3 < 0.6 < tree["ripe_share"] < tree["ripe_share_high"]
    assert (tree["status"], tree["note"]) == ("unclear", TOO_FEW_TO_JUDGE)


@pytest.mark.parametrize("height_m", [6, 16, -3])
def test_a_lone_photo_whose_fruit_contradicts_its_height_is_in_doubt(atlas, height_m):
    name, tags, predictions = view_of_tree("a", WEST)
    pose = tags.pose.model_copy(update={"height_m": height_m})
    trees = trees_after(atlas, (name, tags.model_copy(update={"pose": pose}), predictions))
    assert {tree["status"] for tree in trees.values()} == {"unclear", "not_seen"}
    assert {row["tree_id"] for row in table(atlas.address, "detections")} == {None}
    assert "does not fit the height" in " ".join(advice(atlas))
