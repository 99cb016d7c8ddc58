"""What goes wrong in deriving is recorded and shown, and stops nothing else."""

import pytest

from ripemap_atlas.derive.advice import advice, survey_report
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store import flights
from tests.support.commands import table
from tests.support.marks import FILE_ONLY
from tests.support.row_surveys import photos_of, record_photos, record_survey, save_row, statuses


def test_a_photo_that_cannot_be_placed_stops_no_other(atlas):
    save_row(atlas)
    save_row(atlas, "other")
    photos = list(photos_of("2026-09-01"))
    name, tags, (found,) = photos[0]
    photos[0] = name, tags, [found.model_copy(update={"fruit": b"cut off"})]
    record_photos(atlas, photos)
    record_photos(atlas, photos_of("2026-09-02"), orchard="other")
    assert statuses(atlas.address) == statuses(atlas.address, "other") == "rrrrrr"
    assert f"could not be placed: 1 photo, such as {name} (ValueError" in advice(atlas)[0]
    assert not Deriver(atlas, align=False).step()
    record_photos(atlas, [(name, tags, [found.model_copy(update={"version": "2"})])])
    assert table(atlas.address, "georeferencing_failures") == []


def test_a_failed_alignment_is_shown_until_one_succeeds(atlas, monkeypatch):
    def fail(*_arguments):
        raise IndexError("out of range")

    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    monkeypatch.setattr("ripemap_atlas.alignment.flight.FlightAligner.align", fail)
    with pytest.warns(UserWarning, match="could not be aligned"):
        Deriver(atlas).finish()
    assert "placed by its tags alone (IndexError: out of range)" in advice(atlas)[0]
    assert statuses(atlas.address) == "rrrrrr"
    monkeypatch.undo()
    flights.unsettle(atlas, "orchard")
    assert "Not yet in these figures: 12 photos" in advice(atlas)[0]
    Deriver(atlas).finish()
    assert not any("could not be aligned" in line for line in advice(atlas))


@FILE_ONLY
@pytest.mark.parametrize(
    ("counts", "beside_the_built_in", "alone"),
    [("blossom", "r", "u"), ("fruit", "0", "0"), (None, "r", "0")],
)
def test_only_a_detector_of_fruit_takes_over_the_count(atlas, counts, beside_the_built_in, alone):
    save_row(atlas)
    record_survey(atlas, "2026-09-01", trees=[0])
    record_survey(atlas, "2026-09-01", trees=[0, 1], fruit=1, model="a_model", counts=counts)
    assert statuses(atlas.address)[:2] == beside_the_built_in + alone
    own = [row for row in table(atlas.address, "detections") if row["model"] == "a_model"]
    assert {row["label"] for row in own} == {counts or "fruit"}


@FILE_ONLY
def test_coverage_is_what_one_survey_counted(atlas):
    save_row(atlas)
    record_survey(atlas, "2026-09-01")
    record_survey(atlas, "2026-09-05", trees=range(2))
    assert survey_report(atlas, "orchard")[:3] == ("2026-09-05", 6, 2)
    assert survey_report(atlas, "orchard", "2026-09-01")[1:] == (6, 6, [])
    blurred = [
        (name, tags, [found.model_copy(update={"fruit": None, "flaw": "blurred"})])
        for name, tags, (found,) in photos_of("2026-09-09")
    ]
    record_photos(atlas, blurred)
    report = survey_report(atlas, "orchard")
    assert report.trees_counted == 0
    assert report.advice[0].startswith("Not counted, as blurred: 12 photos")
