"""The pick list, the crop estimate, holds, and the sheets of counts and varieties."""

import numpy as np
import pytest

from ripemap_atlas.harvest.calibration import block_crops, latest_holds
from ripemap_atlas.harvest.count_checks import Pair
from ripemap_atlas.harvest.picklist import pick_list, title_of
from ripemap_atlas.harvest.sample_sheet import read_samples
from ripemap_atlas.orchard.varieties import read_varieties
from ripemap_atlas.records import Sample, Tree
from ripemap_common.errors import RipemapError

RULES = read_varieties()
STATUS = {"R": "ready", "P": "ready", ".": "not_ready", "?": "unclear"}


def tree(row, position, mark="R", **more):
    return Tree(
        *(f"{row}{position:02}", row, "A", position, "Gala", 0, 0),
        status="picked" if mark == "P" else STATUS[mark],
        colour_status=STATUS[mark],
        fruit=30.0,
        ripe_share=0.1 if mark == "." else 0.9,
        sides=2,
        sure_of="row" if mark == "?" else "tree",
    )._replace(**more)


def rows(**marks):
    return [tree(name[1:], n, mark) for name, row in marks.items() for n, mark in enumerate(row, 1)]


def test_a_crew_walks_up_one_row_and_down_the_next():
    runs = pick_list(rows(r10="RR...", r2=".RR.R", r3=".....", r9="R.RRR", r11="???.."), RULES)
    assert [run.where for run in runs] == [
        "row 2, trees 2 to 3",
        "row 2, tree 5",
        "row 9, trees 5 to 3",
        "row 9, tree 1",
        "row 10, trees 1 to 2",
        "row 11, exact trees in doubt",
    ]
    assert (runs[-1].trees, runs[-1].fruit) == (3, 90)


def test_a_picked_tree_splits_its_run_and_leaves_the_title():
    runs = pick_list(trees := rows(r1="RRPRR", r2="??..."), RULES)
    assert [(run.where, run.picked) for run in runs[:3]] == [
        ("row 1, trees 1 to 2", False),
        ("row 1, tree 3", True),
        ("row 1, trees 4 to 5", False),
    ]
    assert title_of(runs, len(trees)) == (
        "4 of 10 trees look ready, by the colour of their fruit. So do about 2 more, where the "
        "exact trees are in doubt."
    )


def test_the_crop_by_hand():
    trees = [
        *rows(r1="R" * 98),
        tree("2", 1, fruit=15.0, sides=1),
        tree("2", 2, fruit=None, sure_of=None),
    ]
    pairs = [Pair(trees[n], count, 30) for n, count in enumerate((55, 60, 65))]
    (crop,) = block_crops(trees, pairs, {"A": [200] * 3}, bin_kg=400)
    assert (crop.fruit, crop.tonnes, crop.bins, crop.trees_seen) == (6000, 1.2, 3, 99)
    assert crop.fruit_high == pytest.approx(6000 + 100 * 4.303 * 5 / 3**0.5, abs=1)


def test_the_interval_holds_the_true_crop_about_as_often_as_it_says():
    random, held = np.random.default_rng(0), 0
    for _ in range(200):
        true = random.uniform(40, 120, 80)
        trees = [
            tree("1", n, fruit=0.6 * count + random.normal(0, 6)) for n, count in enumerate(true)
        ]
        pairs = [Pair(trees[n], true[n], trees[n].fruit) for n in range(8)]
        (crop,) = block_crops(trees, pairs, {}, 400)
        held += crop.fruit_low <= true.sum() <= crop.fruit_high
    assert 180 <= held < 200


@pytest.mark.parametrize(
    ("starch", "firmness", "held"), [(2, None, True), (6, 10, True), (6, 7, False)]
)
def test_readings_hold_a_block_back(starch, firmness, held):
    sample = Sample("101", starch=starch, firmness_kg=firmness)
    ((_, _, reason),) = latest_holds([sample], {"101": tree("1", 1)}, RULES)
    assert bool(reason) == held
    assert bool(pick_list([tree("1", 1, held=reason)], RULES)) != held


def test_a_sheet_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "c.csv").write_text(
        "\ufeffCounts, north\r\n\r\nTree;Fruit count;Weight (g)\r\n1;80;182,5\r\n;;\r\n002;;\r\n"
    )
    (sample,) = read_samples(tmp_path / "c.csv", ["001", "002"])
    assert (sample.tree_id, sample.counted, sample.weight_g) == ("001", 80, 182.5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("9,5,", "no tree '9'"),
        ("001,5,", "counted twice"),
        ("002,many,", "not a number"),
        ("002,5,0.2", "in grams"),
    ],
)
def test_a_bad_sheet_names_its_line(tmp_path, line, cause):
    (tmp_path / "c.csv").write_text(f"tree_id,count,weight_g\n001,4,\n{line}\n")
    with pytest.raises(RipemapError, match=rf"c\.csv, line 3: .*{cause}"):
        read_samples(tmp_path / "c.csv", ["001", "002"])


def test_a_growers_rules_go_over_the_built_in_ones(tmp_path):
    (tmp_path / "v.csv").write_text("Variety,Color,ripe at\nTopaz,Red,\nbicolour,bicolour,0.5\n")
    rules = read_varieties(tmp_path / "v.csv")
    assert [rules.rule(name).ripe_at for name in ("TOPAZ", "Gala", "Conference")] == [
        RULES.rule("red").ripe_at,
        0.5,
        None,
    ]


def test_a_filled_column_that_is_not_understood_is_named(tmp_path):
    (tmp_path / "c.csv").write_text("tree,row,Starch (1-10),Starch (1-8),Brix\n001,1,2,3,\n")
    with pytest.warns(UserWarning, match=r"not used: 'Starch \(1-8\)'\. Ripemap reads"):
        assert read_samples(tmp_path / "c.csv", ["001"])[0].starch == 2


def test_an_id_without_its_zeros_names_its_tree_unless_two_fit(tmp_path):
    (tmp_path / "c.csv").write_text("tree,count\n7,80\n")
    (sample,) = read_samples(tmp_path / "c.csv", ["007"], confirm=["7"])
    assert (sample.tree_id, sample.confirmed) == ("007", True)
    with pytest.raises(RipemapError, match="could be tree 07 or 007"):
        read_samples(tmp_path / "c.csv", ["07", "007"])
