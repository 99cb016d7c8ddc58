"""Matching points to a map from which they are all shifted."""

import json

import numpy as np
import shapely

from tests.support.alignment_scores import shifted_poles
from tests.support.commands import json_lines
from tests.support.orchards import FRAME, grid_trees


def test_match_finds_the_shift_and_doubts_a_patch_from_mid_block(tmp_path):
    trees = grid_trees(12, 40)
    trees.to_csv(tmp_path / "m.csv", index=False)
    xy = FRAME.to_metres(trees[["lon", "lat"]].to_numpy())
    for chosen, wanted in (
        (xy[:, 0] < 99, trees.tree_id),
        ((np.abs(xy - 20) < 6).all(axis=1), None),
    ):
        points = (
            xy[chosen] + (3.2, -1.4) + np.random.default_rng(0).normal(0, 0.1, (chosen.sum(), 2))
        )
        (tmp_path / "p.geojson").write_text(
            json.dumps(shapely.multipoints(FRAME.to_degrees(points)).__geo_interface__)
        )
        found = [
            row["tree_id"]
            for row in json_lines("match", tmp_path / "p.geojson", "--orchard", tmp_path / "m.csv")
        ]
        assert found == ([None] * chosen.sum() if wanted is None else wanted.tolist())


def test_real_detections_get_their_poles_when_shifted(data):
    shares = shifted_poles(
        data / "orchards/riseholme", np.array([(0, 0), (2.5, 0.3), (-4, 0), (0, 4), (-2, -3)])
    )
    assert shares[:, 0].min() >= 0.9
    assert shares[:, 1].max() <= 0.02
