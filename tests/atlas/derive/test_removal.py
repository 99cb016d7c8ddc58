"""Taking evidence out, and replacing a map."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_atlas.derive import removing
from ripemap_atlas.derive.field_records import record_sheet
from ripemap_atlas.derive.maps import AnotherPlaceError, save_map
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.picks import mark_picked
from ripemap_atlas.derive.removing import Selection
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.orchard.map_changes import compare_maps, is_same_place
from ripemap_atlas.records import Sample
from ripemap_atlas.store import changes, tables
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError
from tests.support.commands import answers, ripemap, table
from tests.support.marks import FILE_ONLY
from tests.support.orchards import grid_trees
from tests.support.photos import LAT
from tests.support.row_surveys import (
    photos_of,
    record_photos,
    record_survey,
    row_of_trees,
    save_row,
    statuses,
)

KEPT = list(photos_of("2025-09-01", ripeness=0.1))
LATER = list(photos_of("2026-09-10", trees=range(3)))
OWN_MODEL = list(photos_of("2025-09-01", model="mine", counts="fruit", fruit=2))
HISTORY = {"ledger", "ripemap", "tree_changes"}


def remove(atlas, **chosen):
    plan = removing.plan_removal(atlas, Selection(**chosen))
    removing.remove(atlas, Selection(**chosen), plan)
    Deriver(atlas, align=False).finish()


def everything(address):
    """Give every answer, and the size of each table that is not a history."""
    sizes = {name: len(table(address, name)) for name in set(tables.metadata.tables) - HISTORY}
    return answers(address), table(address, "tree_history"), sizes


@pytest.mark.parametrize(
    ("extra", "envelope", "chosen"),
    [
        (LATER, {}, {"survey": "2026-09-10"}),
        (LATER, {}, {"flight": "d 2026-09-10T10:00:00"}),
        (list(photos_of("2025-09-01", hour="09"))[-1:], {}, {"photo": "2025-09-01T09:11:00.jpg"}),
        (OWN_MODEL, {}, {"model": "mine"}),
        (LATER, {"orchard": "other"}, {"orchard": "other"}),
    ],
    ids=["survey", "flight", "photo", "model", "orchard"],
)
def test_removing_gives_the_atlas_that_never_had_it(atlas, extra, envelope, chosen):
    save_row(atlas)
    record_photos(atlas, KEPT)
    before = everything(atlas.address)
    if envelope:
        save_row(atlas, "other")
    record_photos(atlas, extra, **envelope)
    if extra is LATER:
        orchard = envelope.get("orchard", "orchard")
        mark_picked(atlas, orchard, None, ["1-1"], date(2026, 9, 11))
        assert statuses(atlas.address, orchard) == "prr---"
    assert everything(atlas.address) != before
    remove(atlas, **chosen)
    assert everything(atlas.address) == before


@FILE_ONLY
def test_a_flight_is_regrouped_without_its_first_or_its_bridging_photo(atlas, tmp_path):
    times = ("2026-09-01T23:55", "2026-09-02T00:02", "2026-09-02T00:09", "2026-09-02T00:16")
    photos = [
        (name, tags.model_copy(update={"taken_at": f"{time}:00"}), found)
        for (name, tags, found), time in zip(KEPT, times, strict=False)
    ]
    save_row(atlas)
    record_photos(atlas, photos)
    for gone in (0, 2):
        remove(atlas, photo=photos[gone][0])
    with open_atlas(Address(tmp_path / "fresh.gpkg"), write=True) as fresh:
        save_row(fresh)
        record_photos(fresh, photos[1::2])
    assert everything(atlas.address) == everything(fresh.address)
    assert len(table(atlas.address, "flights")) == 2


@FILE_ONLY
def test_a_name_that_is_unknown_or_means_two_things_is_refused(atlas):
    record_photos(atlas, KEPT, flight="north")
    record_photos(atlas, LATER, flight="north")
    for chosen, cause in (
        ({"flight": "north"}, "choose with --survey: 2025-09-01, 2026-09-10"),
        ({"flight": "south"}, "has no flight 'south'; it has 'north'"),
        ({"model": "x"}, "it has 'fruit'"),
        ({"orchard": "x"}, "has no orchard"),
        ({"photo": "00.jpg"}, "has no photo"),
    ):
        with pytest.raises(RipemapError, match=cause):
            remove(atlas, **chosen)
    remove(atlas, flight="north", survey="2026-09-10")
    assert len(table(atlas.address, "photos")) == len(KEPT)


@FILE_ONLY
def test_the_command_says_what_will_go_and_asks(atlas):
    save_row(atlas)
    record_photos(atlas, KEPT)
    last_change = changes.last_change(atlas)
    command = ("remove", "--atlas", atlas.address, "--orchard-name", "orchard")
    said = ripemap(*command, status=1, stdin=-3)[1]
    assert "6 mapped trees, 12 photos, 1 flight" in said
    assert "nothing was removed" in said
    assert len(table(atlas.address, "photos")) == 12
    assert "holds 0 photos" in ripemap(*command, "--yes")[0]
    assert [change.tree for change in changes.changes_after(atlas, last_change, 99)] == [None] * 6
    record_photos(atlas, KEPT)
    assert len(table(atlas.address, "photos")) == 12


@pytest.mark.parametrize("lat", [LAT + 0.003, -41])
def test_another_farm_s_map_is_refused(atlas, lat):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    with pytest.raises(AnotherPlaceError, match="--orchard-name"):
        save_row(atlas, lat=lat)
    assert statuses(atlas.address) == "rrrrrr"


@FILE_ONLY
def test_a_map_that_no_photo_showed_gives_way_to_the_right_one(atlas):
    save_row(atlas, lat=47)
    record_survey(atlas, "2026-09-01")
    save_row(atlas)
    record_photos(atlas, [])
    assert statuses(atlas.address) == "rrrrrr"


def test_picks_and_readings_follow_their_trees_into_a_renumbered_map(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    mark_picked(atlas, "orchard", None, ["1-1"], date(2026, 9, 2))
    record_sheet(atlas, "orchard", None, [Sample("1-2", starch=2)])
    new = row_of_trees().assign(block=["B", "B", "B", "C", "C", "C"])
    new["tree_id"] = new.tree_id[::-1].to_numpy()
    said = str(save_map(atlas, "orchard", new))
    record_photos(atlas, [])
    assert said == "6 trees given a new id, 6 trees with another block"
    assert statuses(atlas.address) == "pnnrrr"


@FILE_ONLY
def test_the_commands_say_what_a_map_changes_or_why_it_is_refused(atlas, tmp_path):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    file, columns = tmp_path / "map.csv", ["tree_id", "row", "block", "lon", "lat", "variety"]
    command = ("add-orchard", "orchard", "--orchard", file, "--atlas", atlas.address)
    row_of_trees(-41)[columns].to_csv(file, index=False)
    assert f"{file}: is of another place" in ripemap(*command, status=1)[1]
    row_of_trees()[columns][:-1].to_csv(file, index=False)
    assert "replaces the map of orchard: 1 tree removed" in ripemap(*command)[1]
    assert statuses(atlas.address) == "rrrrr"


@given(st.sets(st.integers(0, 59), min_size=2), st.floats(0.3, 5), st.randoms())
def test_a_part_of_a_map_is_the_same_place_however_it_is_shifted_or_sorted(kept, shift_m, random):
    old = grid_trees(3, 20)
    new = old.iloc[random.sample(sorted(kept), len(kept))].reset_index(drop=True)
    new["lon"] += shift_m / 76_500
    found = compare_maps(old, new)
    assert is_same_place(old, new)
    assert (found.added, found.removed, found.moved) == (0, 60 - len(kept), len(kept))
    assert not is_same_place(old, new.assign(lon=new.lon + 14 / 76_500))


@given(st.sampled_from(["same", "new", "reversed"]), st.floats(-0.25, 0.25), st.randoms())
def test_a_map_that_is_surveyed_again_pairs_each_tree_with_itself(numbering, shift_m, random):
    old = grid_trees(3, 20)
    noise = [shift_m + random.uniform(-0.1, 0.1) for _ in range(60)]
    ids = {"same": old.tree_id, "new": "t" + old.tree_id, "reversed": old.tree_id[::-1].to_numpy()}
    new = old.assign(lat=old.lat + np.divide(noise, 111_200), tree_id=ids[numbering])
    found = compare_maps(old, new)
    assert [found.new_ids.get(name, name) for name in old.tree_id] == new.tree_id.tolist()
    assert not found.lost_ids


def test_a_map_that_is_moved_by_one_tree_keeps_its_ids():
    old = grid_trees(3, 20)
    found = compare_maps(old, old.assign(lat=old.lat + (old.lat[1] - old.lat[0])))
    assert (found.moved, found.new_ids) == (60, {})


@FILE_ONLY
def test_a_hold_stays_when_its_sampled_tree_leaves_the_map(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    record_sheet(atlas, "orchard", None, [Sample("1-6", starch=2)])
    with pytest.warns(UserWarning, match="such as 1-6, have no tree in the new map"):
        save_map(atlas, "orchard", row_of_trees()[:5])
    record_photos(atlas, [])
    assert statuses(atlas.address) == "nnnnn"
