"""The flights that `ripemap plan` proposes."""

import geopandas
import pytest

from tests.support.commands import json_lines
from tests.support.orchards import grid_trees


def test_a_plan_resolves_fruit_and_bounds_each_block(tmp_path):
    grid_trees(4, 101).assign(block=["../A"] * 202 + ["B"] * 202).to_csv(
        tmp_path / "m.csv", index=False
    )
    camera = ("--megapixels", 20, "--focal-35mm", 24)
    first, _ = json_lines(
        "plan", "--orchard", tmp_path / "m.csv", *camera, "--kml", tmp_path / "kml"
    )
    focal_px = 24 / 43.27 * 6455
    assert first["fruit_px"] == pytest.approx(
        focal_px * 0.07 / ((first["height_m"] - 1.5) * 2**0.5), rel=0.01
    )
    assert first["fruit_px"] >= 18
    assert first["photos"] == pytest.approx(2 * 100 / first["photo_spacing_m"], abs=5)
    assert sorted(path.name for path in (tmp_path / "kml").iterdir()) == ["1--A.kml", "2-B.kml"]
    outline = geopandas.read_file(tmp_path / "kml/2-B.kml").to_crs(32632)
    assert outline.area[0] == pytest.approx(7 * 103.5, rel=0.02)
