"""Statuses, holds and counts are dated, and lapse with their season."""

from datetime import date

import pytest

from ripemap_atlas.derive import field_records
from ripemap_atlas.derive.advice import advice, season_notice
from ripemap_atlas.derive.crops import estimate_crops
from ripemap_atlas.derive.maps import save_map, save_season_month
from ripemap_atlas.derive.picks import mark_picked
from ripemap_atlas.records import Sample
from tests.support.commands import json_lines, ripemap, table
from tests.support.marks import FILE_ONLY
from tests.support.row_surveys import (
    TREES,
    photos_of,
    record_photos,
    record_survey,
    row_of_trees,
    save_row,
    statuses,
)

COUNTS = (58, 60, 62, 61, 59)
CROP = 60 * TREES


def record(atlas, *samples, survey=None):
    return field_records.record_sheet(atlas, "orchard", survey, samples)


def counts(day=None, values=COUNTS, **more):
    day = day and date.fromisoformat(day)
    return [Sample(f"1-{n}", day, count, **more) for n, count in enumerate(values, 1)]


def crop(atlas):
    (block,), left_out = estimate_crops(atlas, "orchard", None, 400)
    return block.fruit, {each.reason for each in left_out}


@pytest.mark.parametrize("order", [1, -1])
def test_last_season_s_trees_leave_the_list_in_either_order(atlas, order):
    save_row(atlas)
    for day, trees in [("2025-09-20", range(6)), ("2026-08-20", range(2))][::order]:
        record_survey(atlas, day, trees=trees)
    assert statuses(atlas.address) == "rr----"
    assert "not seen this season" in {tree["note"] for tree in table(atlas.address, "trees")}
    assert len(table(atlas.address, "tree_history")) == 8
    assert any("before the 2026 season" in line for line in advice(atlas)) == (order == -1)


@FILE_ONLY
def test_a_southern_season_runs_over_the_new_year(atlas):
    save_row(atlas, lat=-41)
    record_survey(atlas, "2025-12-20", lat=-41, ripeness=0.1)
    record_survey(atlas, "2026-03-01", lat=-41, trees=range(2))
    assert statuses(atlas.address) == "rr...."
    assert season_notice(atlas, "orchard", date(2026, 6, 30)) is None
    assert "2025-26 season, which is over" in season_notice(atlas, "orchard", date(2026, 7, 1))
    record_survey(atlas, "2026-12-01", lat=-41, trees=[5], ripeness=0.1)
    assert statuses(atlas.address) == "-----."


@FILE_ONLY
def test_a_crop_that_hangs_over_winter_can_start_its_season_in_spring(atlas):
    save_row(atlas)
    record_survey(atlas, "2025-12-20")
    record_survey(atlas, "2026-01-10", trees=[0])
    assert statuses(atlas.address) == "r-----"
    save_season_month(atlas, "orchard", 5)
    assert statuses(atlas.address) == "rrrrrr"


@FILE_ONLY
def test_a_flight_elsewhere_starts_no_season_and_is_named(atlas):
    save_row(atlas)
    record_survey(atlas, "2025-09-20")
    for lat in (46.495, 47):
        record_survey(atlas, "2026-09-20", lat=lat, trees=[0], hour=10 + (lat == 47))
    assert statuses(atlas.address) == "rrrrrr"
    assert any("away from the map, and counted on no tree: 4 photos" in x for x in advice(atlas))


def test_a_survey_s_name_can_come_back_next_season(atlas):
    save_row(atlas)
    record_photos(atlas, photos_of("2025-09-20"), survey="harvest")
    mark_picked(atlas, "orchard", None, ["1-1"], date(2025, 9, 21))
    for _ in range(2):
        record_photos(atlas, photos_of("2026-09-20", trees=range(2)), survey="harvest")
    assert statuses(atlas.address) == "rr----"
    assert {row["survey"] for row in table(atlas.address, "photos")} == {"harvest", "harvest 2026"}
    assert [row["outcome"] for row in table(atlas.address, "ledger")].count("duplicates") == 4


def test_a_reading_holds_until_a_later_one_or_the_next_season(atlas):
    save_row(atlas)
    record_survey(atlas, "2025-09-01")
    record(atlas, Sample("1-1", starch=2))
    record_survey(atlas, "2025-09-10")
    assert statuses(atlas.address) == "nnnnnn"
    record(atlas, Sample("1-2", starch=6))
    assert statuses(atlas.address) == "rrrrrr"
    record(atlas, Sample("1-3", date(2025, 8, 1), starch=1))
    assert statuses(atlas.address) == "rrrrrr"
    record(atlas, Sample("1-1", starch=2))
    assert statuses(atlas.address) == "nnnnnn"
    record_survey(atlas, "2026-09-01")
    assert statuses(atlas.address) == "rrrrrr"
    assert "no longer applies" in record(atlas, Sample("1-1", date(2025, 9, 30), starch=2))[0]
    assert statuses(atlas.address) == "rrrrrr"


@FILE_ONLY
@pytest.mark.parametrize("day", [None, "2026-09-01", "2026-09-11"])
@pytest.mark.parametrize("given_before_the_pick", [True, False])
def test_counts_from_before_a_pick_scale_the_flight_after_it_rightly(
    atlas, day, given_before_the_pick
):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    if given_before_the_pick:
        record(atlas, *counts(day))
        assert crop(atlas) == (CROP, set())
    record_survey(atlas, "2026-09-12", fruit=1)
    record(atlas, *counts(day))
    assert crop(atlas)[0] == pytest.approx(CROP / 20, rel=0.1)


@FILE_ONLY
@pytest.mark.parametrize(
    ("day", "fruit", "pick", "reason"),
    [
        ("2026-09-10", 1, None, "far from what the drones saw"),
        ("2026-07-01", 20, None, "within 21 days"),
        ("2026-09-10", 10, date(2026, 9, 11), "picked between"),
    ],
)
def test_counts_that_no_flight_can_match_give_no_crop(atlas, day, fruit, pick, reason):
    save_row(atlas)
    record_survey(atlas, "2026-09-12", fruit=fruit)
    if pick:
        mark_picked(atlas, "orchard", None, [f"1-{n}" for n in range(1, 7)], pick)
    record(atlas, *counts(day))
    total, (said,) = crop(atlas)
    assert total is None
    assert reason in said


@FILE_ONLY
def test_counts_around_a_partial_pick_need_a_date_that_settles_it(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    record_survey(atlas, "2026-09-12", fruit=8)
    with pytest.raises(field_records.SheetError, match="say when they were counted"):
        record(atlas, *counts())
    record(atlas, *counts("2026-09-08"))
    assert crop(atlas) == (
        None,
        {"the flights before and after 2026-09-08 saw very different crops"},
    )
    record(atlas, *counts("2026-09-02"))
    assert crop(atlas)[0] == pytest.approx(CROP * 8 / 20, rel=0.05)
    assert len(table(atlas.address, "samples")) == len(COUNTS)


@FILE_ONLY
def test_last_season_s_counts_scale_nothing_and_future_ones_are_refused(atlas):
    save_row(atlas)
    record_survey(atlas, "2025-09-01")
    record(atlas, *counts())
    record_survey(atlas, "2026-09-01")
    record(atlas, *counts())
    assert crop(atlas)[0] is None
    with pytest.raises(field_records.SheetError, match="in the future"):
        record(atlas, *counts("2926-09-01"))


@FILE_ONLY
def test_a_mistyped_count_is_named_and_left_out_until_it_is_confirmed(atlas, tmp_path):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    sheet, on = tmp_path / "counts.csv", ("--atlas", atlas.address)
    lines = ["1-1;600;180;14.09.2026", "1-2;60;1800;", "1-3;62;180;", "1-4;58;180;", "1-5;6;180;"]
    sheet.write_text("\n".join(["Tree;Count;Weight (g);Date", *lines]))
    out, said = ripemap("calibrate", sheet, *on)
    assert "the count is 600, where the others suggest about 6" in said
    assert all(f"tree 1-{n}." in said for n in (1, 2, 5))
    assert f"{CROP} (" in out
    (block,) = json_lines("calibrate", sheet, "--confirm", "1-1", *on)
    assert (block["trees_counted"], block["fruit"]) == (4, 195 * TREES)
    assert block["tonnes"] == pytest.approx(block["fruit"] * 180e-6, abs=1e-3)
    assert {row["day"] for row in table(atlas.address, "samples")} == {"2026-09-14"}


@FILE_ONLY
def test_a_reset_clock_is_named_and_its_photos_move_once_their_date_is_right(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01", ripeness=0.1)
    right = list(photos_of("2026-09-14"))
    wrong = {"taken_at": "2000-01-01T00:00:00", "notes": ["The clock looks reset."]}
    record_photos(
        atlas, [(name, tags.model_copy(update=wrong), found) for name, tags, found in right]
    )
    assert statuses(atlas.address) == "......"
    assert any("In 12 photos" in line and "looks reset" in line for line in advice(atlas))
    record_photos(atlas, right)
    assert statuses(atlas.address) == "rrrrrr"
    assert {row["survey"] for row in table(atlas.address, "flights")} == {
        "2026-09-01",
        "2026-09-14",
    }
    assert advice(atlas) == []


@FILE_ONLY
def test_readings_of_one_day_are_pooled_and_a_wrong_date_can_be_put_right(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    day, slip = date(2026, 9, 2), date(2026, 10, 2)
    record(atlas, *(Sample(f"1-{n}", day, starch=1) for n in (1, 2, 3)))
    assert record(atlas, Sample("1-4", day, starch=6)) == []
    assert statuses(atlas.address) == "nnnnnn"
    assert record(atlas, Sample("1-5", slip, starch=7)) == ["block A is no longer held back."]
    assert "--forget 2026-10-02" in record(atlas, Sample("1-6", day, starch=2))[0]
    record(atlas, Sample("1-5", day, starch=7))
    assert statuses(atlas.address) == "nnnnnn"
    assert "of 6 trees" in ripemap("calibrate", "--forget", day, "--atlas", atlas.address)[1]
    assert statuses(atlas.address) == "rrrrrr"


@FILE_ONLY
def test_corrected_counts_leave_the_sheet_s_other_measures(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    record(atlas, *counts(weight_g=200, starch=2))
    record(atlas, *counts()[:4])
    (block,), _ = estimate_crops(atlas, "orchard", None, 400)
    assert (block.trees_counted, bool(block.tonnes), bool(block.held)) == (4, True, True)


@FILE_ONLY
def test_a_block_s_only_weight_is_checked_against_the_other_blocks(atlas):
    save_map(atlas, "orchard", row_of_trees().assign(block=list("AABBCC")))
    record_survey(atlas, "2026-09-01")
    record(atlas, *(Sample(f"1-{n}", None, 60, g) for n, g in ((1, 180), (3, 1800), (5, 180))))
    blocks, (odd,) = estimate_crops(atlas, "orchard", None, 400)
    assert (odd.tree_id, len({block.tonnes for block in blocks})) == ("1-3", 1)


def test_a_pick_outlasts_photos_that_were_taken_before_it(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-14")
    mark_picked(atlas, "orchard", None, ["1-1", "1-2"], date(2026, 9, 17))
    record_survey(atlas, "2026-09-16")
    assert statuses(atlas.address) == "pprrrr"
    mark_picked(atlas, "orchard", None, ["1-2"], None)
    record_survey(atlas, "2026-09-16", hour=11)
    assert statuses(atlas.address) == "prrrrr"
    record_survey(atlas, "2026-09-18")
    assert statuses(atlas.address) == "rrrrrr"


@FILE_ONLY
def test_photos_from_the_far_future_change_no_answer(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-14")
    record_survey(atlas, "2126-09-14", trees=[0], ripeness=0.1)
    assert statuses(atlas.address) == "rrrrrr"
    assert any("after the 2026 season" in line for line in advice(atlas))
