"""Whole rendered flights in which the tags mislead, against the simulator's truth."""

import pytest

from ripemap_simulator.flight import Flight
from ripemap_simulator.scenario import ORDINARY_ERRORS, Scenario
from tests.support.commands import ripemap, table
from tests.support.count_scores import scores
from tests.support.derive_folder import derive_photos, examine_folder


@pytest.fixture(scope="module")
def hillside(tmp_path_factory):
    """Fly a wall on a slope that its map leaves out, launched from above and then further up."""
    scenario = Scenario(
        seed=41,
        bearing_deg=30,
        form="wall",
        rows=2,
        trees_per_row=24,
        slope=0.2,
        map_heights=False,
        launch_m=5,
        battery_swaps=1,
        swap_rise_m=4,
        drones=1,
        overlap=0.8,
        errors=ORDINARY_ERRORS,
        lens_data=False,
    )
    folder = tmp_path_factory.mktemp("hillside") / "flight"
    list(Flight(scenario, folder).photos())
    return folder, examine_folder(folder)


def test_ground_and_take_offs_are_measured_and_each_fruit_counts_once(hillside, tmp_path):
    folder, photos = hillside
    derive_photos(tmp_path / "a.gpkg", folder / "orchard.geojson", photos)
    found = scores(folder, tmp_path / "a.gpkg")
    assert abs(found["total"]) < 0.15
    assert found["r2_red"] > 0.8
    assert found["right_tree"] > 0.9
    assert found["sure_but_wrong"] < 0.02
    assert found["fallen_on_tree"] < 0.2
    assert found["swapped"] == 0
    assert min(found["count_held"], found["share_held"]) > 0.8


def test_the_same_photos_in_the_same_flight_add_nothing(hillside, tmp_path):
    folder, photos = hillside
    again = [photo.model_copy(update={"photo_id": photo.photo_id[::-1]}) for photo in photos]
    totals = []
    for name, sent in (("once.gpkg", photos), ("twice.gpkg", photos + again)):
        derive_photos(tmp_path / name, folder / "orchard.geojson", sent)
        totals.append(sum(tree["fruit"] for tree in table(tmp_path / name, "trees")))
    assert totals[1] == pytest.approx(totals[0], rel=0.02)


def test_the_map_of_another_planting_leaves_the_trees_unclear(hillside, tmp_path):
    folder, photos = hillside
    wrong = Scenario.model_validate_json((folder / "truth/scenario.json").read_text())
    wrong = wrong.model_copy(update={"bearing_deg": 70, "rows": 6})
    Flight(wrong, tmp_path / "other")
    derive_photos(tmp_path / "a.gpkg", tmp_path / "other/orchard.geojson", photos)
    statuses = {tree["status"] for tree in table(tmp_path / "a.gpkg", "trees")}
    assert statuses <= {"unclear", "not_seen"}
    assert "The map does not match" in ripemap("status", "--atlas", tmp_path / "a.gpkg")[0]
