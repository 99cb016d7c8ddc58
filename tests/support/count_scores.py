"""Score an atlas against the truth that the simulator wrote beside its photos."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

CONFIDENT = 0.9
"""A detection with more confidence than this counts as given for sure."""
RED_SHARE = 0.6
"""A tree is red if at least this share of its fruit is ripe."""


def _read(atlas: Path, query: str) -> pd.DataFrame:
    with closing(sqlite3.connect(atlas)) as connection:
        return pd.read_sql(query, connection)


def trees_beside_truth(flight: Path, atlas: Path) -> pd.DataFrame:
    """Give a line for each tree: the atlas's columns, and the truth's, which end in `_true`."""
    truth = pd.read_csv(flight / "truth/trees.csv", index_col="tree_id").add_suffix("_true")
    return truth.join(_read(atlas, "SELECT * FROM trees").set_index("tree_id"))


def detections_beside_truth(flight: Path, atlas: Path) -> pd.DataFrame:
    """Give a line for each detection, with the true fruit that it lies on, or -1 if it is false."""
    query = "SELECT name, d.* FROM detections d JOIN photos USING (photo_id) WHERE x IS NOT NULL"
    detections = _read(atlas, query).assign(fruit_id=-1)
    sightings = pd.read_csv(flight / "truth/sightings.csv").query("shown > 0")
    by_photo = {Path(name).name: own for name, own in sightings.groupby("photo")}
    for name, own in detections.groupby("name"):
        if (true := by_photo.get(Path(name).name)) is not None:
            distances, nearest = cKDTree(true[["x", "y"]]).query(own[["x", "y"]])
            is_real = distances < true.r.to_numpy()[nearest]
            detections.loc[own.index[is_real], "fruit_id"] = true.fruit_id.to_numpy()[
                nearest[is_real]
            ]
    fruit = pd.read_csv(flight / "truth/fruit.csv", index_col="fruit_id").add_suffix("_true")
    return detections.join(fruit, on="fruit_id")


def scores(flight: Path, atlas: Path) -> dict[str, float]:
    """Give each measure of one flight's atlas; NaN for one that does not apply.

    A tree with no count has counted none, and one that is unclear has a wrong status. R² is that of
    a fitted line, since the crop includes fruit that no photo shows.
    """
    trees = trees_beside_truth(flight, atlas)
    counted, is_red = trees.fruit.astype(float).fillna(0), trees.ripe_share_true >= RED_SHARE
    both = trees.status + " " + trees.status_true
    real = detections_beside_truth(flight, atlas).query("fruit_id >= 0")
    fallen, hanging = (real[real.fallen_true == is_fallen] for is_fallen in (True, False))
    is_right = hanging.tree_id == hanging.tree_id_true
    return {
        "r2_red": counted[is_red].corr(trees.fruit_true[is_red]) ** 2,
        "r2_all": counted.corr(trees.fruit_true) ** 2,
        "total": counted.sum() / trees.visible_fruit_true.sum() - 1,
        "status": (trees.status == trees.status_true).mean(),
        "swapped": both.isin(["ready not_ready", "not_ready ready"]).mean(),
        "unclear": trees.status.isin(["unclear", "not_seen"]).mean(),
        "right_tree": is_right.mean(),
        "sure_but_wrong": (~is_right & (hanging.confidence > CONFIDENT)).mean(),
        "fallen_on_tree": fallen.tree_id.notna().mean(),
        "count_held": _held(trees, "fruit", trees.visible_fruit_true),
        "share_held": _held(trees, "ripe_share", trees.ripe_share_true),
    }


def _held(trees: pd.DataFrame, figure: str, truth: pd.Series) -> float:
    """Give the share of a figure's intervals that hold the truth."""
    if f"{figure}_low" not in trees:
        return np.nan
    low, high = (trees[f"{figure}_{end}"].astype(float) for end in ("low", "high"))
    return truth.between(low, high)[low.notna()].mean()
