import sqlite3
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.store import offsets
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_common.errors import RipemapError
from ripemap_schemas.envelope import Original
from ripemap_schemas.examined import ExaminedPhoto
from ripemap_streaming.resuming import resume
from tests.support.commands import answers, ripemap, table
from tests.support.orchards import LABELS, grid_trees, posed, received, store
from tests.support.photos import LAT, LON
from tests.support.served import two_surveys


def test_a_replayed_batch_changes_nothing(atlas):
    batch = [
        received(0, "a", posed()),
        received(1, "a", posed()),
        received(2, "b", None, reason="bad"),
    ]
    assert store(atlas, *batch) == store(atlas, *batch) == (3, 1, 1, 1)


def test_a_batch_that_fails_leaves_no_trace(atlas):
    def breaks():
        yield received(0, "a", posed())
        raise OSError

    with pytest.raises(OSError):
        record(atlas, "source", breaks())
    assert store(atlas) == (0, 0, 0, 0)
    assert table(atlas.address, "photos") == []


@pytest.mark.parametrize("order", [1, -1])
def test_the_better_pose_wins_in_either_order(atlas, order):
    first, second = [posed(height_m=30), posed(height_m=20, source="rtk", sigma_m=0.02)][::order]
    store(atlas, received(0, "a", first), received(1, "a", second))
    assert [photo["height_m"] for photo in table(atlas.address, "photos")] == [20]


def test_another_model_updates_the_photo(atlas):
    other = LABELS.model_copy(update={"model": "other"})
    assert store(atlas, received(0, "a", posed()), received(1, "a", posed(), [other])) == (
        2,
        2,
        0,
        0,
    )
    assert {row["model"] for row in table(atlas.address, "detections")} == {"m", "other"}


def test_a_search_of_every_pixel_replaces_a_quick_one_and_stays(atlas):
    quick = LABELS.model_copy(update={"labels": [], "fruit_mm": 70, "fruit": b""})
    whole = quick.model_copy(update={"every_pixel": True})
    sent = (received(n, "a", posed(), [found]) for n, found in enumerate((quick, whole, quick)))
    assert store(atlas, *sent) == (3, 2, 1, 0)
    assert table(atlas.address, "predictions")[0]["every_pixel"]


def test_a_reject_is_listed_once_and_goes_when_it_is_stored(atlas):
    store(atlas, *(received(n, "a", None, reason="no position") for n in range(2)))
    assert len(table(atlas.address, "rejects")) == 1
    store(atlas, received(2, "a", posed()))
    assert table(atlas.address, "rejects") == []


TIMES = ["14T23:45", "14T23:54", "15T00:03", "15T00:12", "15T00:23", "15T00:24"]


def flown(order):
    with TemporaryDirectory() as folder, GeoPackage(Path(folder, "a.gpkg"), write=True) as atlas:
        for offset, n in enumerate(order):
            store(atlas, received(offset, str(n), posed(3 * n, time=f"2026-09-{TIMES[n]}:00")))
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
    store(
        atlas,
        *(
            received(n, day, posed(time=f"{day}T10:00:00"), flight="north")
            for n, day in enumerate(days)
        ),
    )
    assert sorted(photo["survey"] for photo in table(atlas.address, "photos")) == days


def test_a_later_map_applies_to_stored_evidence(atlas):
    store(atlas, received(0, "a", posed(3.5, 4, source="rtk", sigma_m=0.02)))
    assert table(atlas.address, "cells")
    save_map(atlas, "orchard", grid_trees(3, 30))
    store(atlas)
    (label,) = table(atlas.address, "detections")
    assert (label["tree_id"], label["row"], label["block"]) == ("2-5", "2", "A")
    status = {tree["tree_id"]: tree["status"] for tree in table(atlas.address, "trees")}
    assert (status["2-5"], status["2-30"]) == ("unclear", "not_seen")
    assert table(atlas.address, "cells") == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("address", ["GeoPackage"], indirect=True)
def test_gdal_reads_it_and_its_spatial_index(atlas):
    store(
        atlas,
        received(0, "here", posed()),
        received(1, "away", posed(900)),
        received(2, "sky", posed(pitch=80)),
    )
    near = geopandas.read_file(atlas.path, layer="photos", bbox=(LON, LAT, LON + 1e-5, LAT + 1e-5))
    assert (near.name.tolist(), near.crs.to_epsg()) == (["here"], 4326)
    assert near.to_crs(32632).area[0] == pytest.approx(16 * 12, rel=0.01)
    points = geopandas.read_file(atlas.path, layer="detections").geometry
    assert (points[0].x, points[0].y, points[2]) == (pytest.approx(LON), pytest.approx(LAT), None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE ripemap SET format = 99", "newer Ripemap"),
        ("DROP TABLE ripemap", "not a Ripemap atlas"),
    ],
)
def test_other_files_are_refused_untouched(tmp_path, change, message):
    path = tmp_path / "a.gpkg"
    GeoPackage(path, write=True).close()
    sqlite3.connect(path).executescript(change)
    before = path.read_bytes()
    with pytest.raises(RipemapError, match=message):
        GeoPackage(path, write=True)
    assert path.read_bytes() == before


def test_a_newer_atlas_is_refused_by_every_command(atlas, bootstrap):
    with atlas.writing():
        atlas.execute(text("UPDATE ripemap SET format = 99"))
    for command in (("status",), ("stream", "--bootstrap", bootstrap)):
        assert "newer Ripemap" in ripemap(*command, "--atlas", atlas.address, status=1)[1]
    assert atlas.value(text("SELECT count(*) FROM offsets")) == 0


def test_both_stores_give_the_same_answers(postgres, tmp_path):
    file, database = map(two_surveys, (Address(tmp_path / "a.gpkg"), postgres.new_address()))
    assert answers(file)["detections"]
    assert answers(file) == answers(database)


def test_a_database_s_password_is_never_shown(postgres):
    for url in (
        postgres.url.replace("ripemap:", "ripemap:hunter2"),
        "postgresql://a:hunter2%zz@[x",
    ):
        assert "hunter2" not in "".join(ripemap("status", "--atlas", url, status=1))


@pytest.mark.parametrize("order", [1, -1])
def test_an_original_keeps_the_better_pose_of_its_shrunk_copy(atlas, order):
    rtk = posed(height_m=20, source="rtk", sigma_m=0.02)
    original = Original(photo_id="0" * 64, size_bytes=100, tags=rtk)
    blurred = LABELS.model_copy(update={"version": "from fewer pixels"})
    sent = [
        received(0, "a", rtk, [blurred], original=original),
        received(1, "a", posed(height_m=30)),
    ]
    assert store(atlas, *sent[::order], received(2, "a", None, reason="no position")) == (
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

    store(atlas, received(0, "a", posed(3.5, 4), orchard="east"))
    assert seen() == {"east"}
    store(atlas, received(1, "a", posed(3.5, 4), orchard="west"))
    assert seen() == {"west"}


def test_offsets_that_cannot_be_trusted_are_noticed(atlas):
    assert resume(atlas, "a/t/1", "t", {0: 0}, {0: 0}) == ({0: 0}, [])
    offsets.advance(atlas, "a/t/1", {0: 5})
    assert resume(atlas, "a/t/1", "t", {0: 2}, {0: 9}) == ({0: 5}, [])
    start, (notice,) = resume(atlas, "b/t/2", "t", {0: 0}, {0: 9})
    assert (start, "another broker" in notice) == ({0: 0}, True)
    record(atlas, "a/t/1", [received(0, "a", posed())])
    start, (notice,) = resume(atlas, "a/t/1", "t", {0: 0}, {0: 3})
    assert (start, "back in time" in notice) == ({0: 0}, True)
    record(atlas, "a/t/1", [received(0, "b", posed())])
    assert len(table(atlas.address, "photos")) == 2
    record(atlas, "a/t/1", [received(1, "c", posed()).model_copy(update={"sent_at": 7.0})])
    offsets.advance(atlas, "a/t/1", {0: 2})
    for timestamp, start in ((7.0, 2), (8.0, 0)):
        assert resume(atlas, "a/t/1", "t", {0: 0}, {0: 9}, lambda *_, t=timestamp: t)[0] == {
            0: start
        }


def test_drones_that_share_a_path_keep_their_own_rejects(atlas):
    def unsent(offset, drone):
        sent = received(offset, "a", None, drone=drone)
        nothing = ExaminedPhoto.of_nothing(sent.examined.envelope).model_copy(
            update={"reason": "no fix"}
        )
        return sent.model_copy(update={"examined": nothing})

    store(atlas, unsent(0, "hawk"), unsent(1, "kite"), received(2, "a", posed(), drone="kite"))
    assert [row["drone"] for row in table(atlas.address, "rejects")] == ["hawk"]
