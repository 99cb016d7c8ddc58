"""The advice on trees in doubt, and on photos from below their launch point."""

from typing import get_args

from ripemap_atlas.derive.advice import advice
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.records import Doubt
from ripemap_schemas.examined import Prediction
from tests.support.orchards import LABELS, grid_trees, posed_tags, received_photo
from tests.support.saved_figures import IN_DOUBT, MEASURED, SURE, save_survey

REMEDIES = {
    "no_landmark": "Fly over the row ends",
    "untied": "Fly again with more overlap",
    "height": "check --fruit-mm",
    "untracked": "calmer air",
    "map": "Check that it is the right map",
    None: "`ripemap align` counts them again",
}


def lines_on(atlas, start):
    return [line for line in advice(atlas) if line.startswith(start)]


def test_each_doubt_gets_its_own_remedy_and_rows(atlas):
    doubts = [*get_args(Doubt), None]
    save_map(atlas, "orchard", grid_trees(len(doubts), 3))
    figures = {}
    for row, doubt in enumerate(doubts, 1):
        figures[f"{row}-1"] = MEASURED | IN_DOUBT | {"doubt": doubt}
        # One doubtful photo among better ones leaves a tree sure.
        figures[f"{row}-2"] = MEASURED | SURE | {"doubt": "map"}
        figures[f"{row}-3"] = MEASURED | SURE
    save_survey(atlas, "2026-09-14", figures)
    lines = lines_on(atlas, "In doubt")
    for row, (doubt, line) in enumerate(zip(doubts, lines, strict=True), 1):
        assert line.startswith(f"In doubt: 1 of 18 trees, in block A, row {row}. ")
        assert [each for each, remedy in REMEDIES.items() if remedy in line] == [doubt]


def test_a_row_with_several_doubts_is_named_once_for_each_trouble(atlas):
    save_map(atlas, "orchard", grid_trees(2, 2))
    one_side = MEASURED | IN_DOUBT | {"sides": 1}
    figures = {name: one_side | {"doubt": "untied"} for name in ("1-1", "2-1")}
    figures |= {"1-2": one_side | {"doubt": "map"}, "2-2": {"doubt": "height"}}
    save_survey(atlas, "2026-09-14", figures)
    assert lines_on(atlas, "Counted from one side") == [
        "Counted from one side only: 3 of 4 trees, in block A, rows 1, 2."
    ]
    assert [line.split(". ")[0] for line in lines_on(atlas, "In doubt")] == [
        "In doubt: 2 of 4 trees, in block A, rows 1, 2",
        "In doubt: 1 of 4 trees, in block A, row 2",
        "In doubt: 1 of 4 trees, in block A, row 1",
    ]


def test_a_photo_from_below_the_launch_point_is_advised_on_only_if_it_had_no_scale(atlas):
    not_searched = Prediction(model="fruit", version="1", fruit_mm=70)
    searched = not_searched.model_copy(update={"fruit": b"", "fruit_px": 20})
    blurred = not_searched.model_copy(update={"flaw": "blurred"})
    sent = [
        ({"height_m": -2}, not_searched),
        ({"height_m": 0}, not_searched),
        ({"height_m": -2}, searched),
        ({"height_m": -2}, blurred),
        ({"height_m": -2, "yaw": None}, not_searched),
        ({"height_m": None}, not_searched),
        ({"height_m": 5, "pitch": 60}, not_searched),
    ]
    record(
        atlas,
        "source",
        [
            received_photo(n, f"{n}.jpg", posed_tags(**pose), [found, LABELS])
            for n, (pose, found) in enumerate(sent)
        ],
    )
    (unscaled,), (unaimed,) = lines_on(atlas, "Not searched"), lines_on(atlas, "Placed only")
    assert "2 photos taken from no higher than the launch point" in unscaled
    assert "2 photos without a height" in unaimed
