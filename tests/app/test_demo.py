"""`ripemap demo`, which sends a simulated flight through the real pipeline."""

import io

import pandas as pd
import pytest

from tests.support.commands import json_lines, ripemap, table


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    printed, _ = ripemap("demo", "--no-serve", "--out", folder, "--seed", 7)
    truth = pd.read_csv(folder / "flight/truth/trees.csv", index_col="tree_id")
    return folder / "demo.gpkg", printed, truth


def test_the_demo_finds_the_ready_trees(demo):
    atlas, printed, truth = demo
    trees = pd.DataFrame(table(atlas, "trees")).set_index("tree_id").loc[truth.index]
    assert (trees.status == truth.status).mean() > 0.9
    assert trees.fruit.corr(truth.visible_fruit) > 0.9
    runs = json_lines("picklist", "--atlas", atlas)
    assert sum(run["trees"] for run in runs) == (trees.status == "ready").sum() > 0
    assert all(run["where"] in printed for run in runs)


def test_previews_take_a_twentieth_at_most(demo):
    sizes = {photo["fid"]: photo["size_bytes"] for photo in table(demo[0], "photos", without=())}
    shares = [
        len(preview["jpeg"]) / sizes[preview["photo"]] for preview in table(demo[0], "previews")
    ]
    assert len(shares) == len(sizes)
    assert max(shares) <= 0.05


def test_field_counts_give_the_crop_and_starch_holds_a_block(demo, tmp_path):
    atlas, _, truth = demo
    sheet = pd.read_csv(io.StringIO(ripemap("calibrate", "--atlas", atlas)[0]), index_col="tree_id")
    sheet = sheet.assign(count=truth.fruit, weight_g=180)
    for starch, blocks in ((2, {"B"}), (6, {"A", "B"})):
        sheet.assign(starch=sheet.block.map({"A": starch})).to_csv(tmp_path / "counts.csv")
        crops = json_lines("calibrate", tmp_path / "counts.csv", "--atlas", atlas)
        assert {run["block"] for run in json_lines("picklist", "--atlas", atlas)} == blocks
        assert {
            tree["block"] for tree in table(atlas, "trees") if tree["status"] == "ready"
        } == blocks
    assert [crop["fruit"] for crop in crops] == pytest.approx(
        truth.fruit.groupby(truth.block).sum().tolist(), rel=0.12
    )
