"""Recording photos: replays, better copies, rejects, and grouping into flights and surveys."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import Original
from ripemap_schemas.examined import ExaminedPhoto
from tests.support.commands import answers, table
from tests.support.orchards import LABELS, grid_trees, posed_tags, received_photo, record_and_derive


def test_a_replayed_batch_changes_nothing(atlas):
    batch = [
        received_photo(0, "a", posed_tags()),
        received_photo(1, "a", posed_tags()),
        received_photo(2, "b", None, reason="bad"),
    ]
    assert record_and_derive(atlas, *batch) == record_and_derive(atlas, *batch) == (3, 1, 1, 1)


def test_a_batch_that_fails_leaves_no_trace(atlas):
    def breaks():
        yield received_photo(0, "a", posed_tags())
        raise OSError

    with pytest.raises(OSError):
        record(atlas, "source", breaks())
    assert record_and_derive(atlas) == (0, 0, 0, 0)
    assert table(atlas.address, "photos") == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_better_pose_wins_in_either_order(atlas, order):
    first, second = [posed_tags(height_m=30), posed_tags(height_m=20, source="rtk", sigma_m=0.02)][
        ::order
    ]
    record_and_derive(atlas, received_photo(0, "a", first), received_photo(1, "a", second))
    assert [photo["height_m"] for photo in table(atlas.address, "photos")] == [20]


def test_another_model_updates_the_photo(atlas):
    other = LABELS.model_copy(update={"model": "other"})
    assert record_and_derive(
        atlas, received_photo(0, "a", posed_tags()), received_photo(1, "a", posed_tags(), [other])
    ) == (
        2,
        2,
        0,
        0,
    )
    assert {row["model"] for row in table(atlas.address, "detections")} == {"m", "other"}


def test_a_search_of_every_pixel_replaces_a_quick_one_and_stays(atlas):
    quick = LABELS.model_copy(update={"labels": [], "fruit_mm": 70, "fruit": b""})
    whole = quick.model_copy(update={"every_pixel": True})
    sent = (
        received_photo(n, "a", posed_tags(), [found])
        for n, found in enumerate((quick, whole, quick))
    )
    assert record_and_derive(atlas, *sent) == (3, 2, 1, 0)
    assert table(atlas.address, "predictions")[0]["every_pixel"]


def test_a_reject_is_listed_once_and_goes_when_it_is_stored(atlas):
    record_and_derive(
        atlas, *(received_photo(n, "a", None, reason="no position") for n in range(2))
    )
    assert len(table(atlas.address, "rejects")) == 1
    record_and_derive(atlas, received_photo(2, "a", posed_tags()))
    assert table(atlas.address, "rejects") == []


TIMES = ["14T23:45", "14T23:54", "15T00:03", "15T00:12", "15T00:23", "15T00:24"]


def flown(order):
    with TemporaryDirectory() as folder, GeoPackage(Path(folder, "a.gpkg"), write=True) as atlas:
        for offset, n in enumerate(order):
            record_and_derive(
                atlas,
                received_photo(offset, str(n), posed_tags(3 * n, time=f"2026-09-{TIMES[n]}:00")),
            )
        return answers(atlas.address)


@settings(max_examples=12)
@given(st.permutations(range(len(TIMES))))
def test_flights_and_surveys_do_not_depend_on_the_order_of_arrival(order):
    result = flown(order)
    assert result == flown(range(len(TIMES)))
    assert {(photo["flight"], photo["survey"]) for photo in result["photos"]} == {
        ("d 2026-09-14T23:45:00", "2026-09-14"),
        ("d 2026-09-15T00:23:00", "2026-09-15"),
    }


def test_a_flight_name_used_again_is_another_survey(atlas):
    days = ["2026-06-01", "2026-09-14"]
    record_and_derive(
        atlas,
        *(
            received_photo(n, day, posed_tags(time=f"{day}T10:00:00"), flight="north")
            for n, day in enumerate(days)
        ),
    )
    assert sorted(photo["survey"] for photo in table(atlas.address, "photos")) == days


def test_a_later_map_applies_to_stored_evidence(atlas):
    record_and_derive(atlas, received_photo(0, "a", posed_tags(3.5, 4, source="rtk", sigma_m=0.02)))
    assert table(atlas.address, "cells")
    save_map(atlas, "orchard", grid_trees(3, 30))
    record_and_derive(atlas)
    (label,) = table(atlas.address, "detections")
    assert (label["tree_id"], label["row"], label["block"]) == ("2-5", "2", "A")
    status = {tree["tree_id"]: tree["status"] for tree in table(atlas.address, "trees")}
    assert (status["2-5"], status["2-30"]) == ("unclear", "not_seen")
    assert table(atlas.address, "cells") == []


@pytest.mark.parametrize("order", [1, -1])
def test_an_original_keeps_the_better_pose_of_its_shrunk_copy(atlas, order):
    rtk = posed_tags(height_m=20, source="rtk", sigma_m=0.02)
    original = Original(photo_id="0" * 64, size_bytes=100, tags=rtk)
    blurred = LABELS.model_copy(update={"version": "from fewer pixels"})
    sent = [
        received_photo(0, "a", rtk, [blurred], original=original),
        received_photo(1, "a", posed_tags(height_m=30)),
    ]
    assert record_and_derive(
        atlas, *sent[::order], received_photo(2, "a", None, reason="no position")
    ) == (
        3,
        2,
        1,
        0,
    )
    assert [(p["height_m"], p["shrunk"]) for p in table(atlas.address, "photos")] == [(20, 0)]
    assert [row["model_version"] for row in table(atlas.address, "detections")] == ["1"]


def test_orchards_of_one_atlas_stay_apart_and_a_photo_can_move(atlas):
    for name in ("east", "west"):
        save_map(atlas, name, grid_trees(3, 30))

    def seen():
        return {t["orchard"] for t in table(atlas.address, "trees") if t["status"] != "not_seen"}

    record_and_derive(atlas, received_photo(0, "a", posed_tags(3.5, 4), orchard="east"))
    assert seen() == {"east"}
    record_and_derive(atlas, received_photo(1, "a", posed_tags(3.5, 4), orchard="west"))
    assert seen() == {"west"}


def test_drones_that_share_a_path_keep_their_own_rejects(atlas):
    def unsent(offset, drone):
        sent = received_photo(offset, "a", None, drone=drone)
        nothing = ExaminedPhoto.of_nothing(sent.examined.envelope).model_copy(
            update={"reason": "no fix"}
        )
        return sent.model_copy(update={"examined": nothing})

    record_and_derive(
        atlas,
        unsent(0, "hawk"),
        unsent(1, "kite"),
        received_photo(2, "a", posed_tags(), drone="kite"),
    )
    assert [row["drone"] for row in table(atlas.address, "rejects")] == ["hawk"]
