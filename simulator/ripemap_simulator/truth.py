"""Write the orchard's map, which the pipeline may read, and the truth that it is scored by."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ripemap_simulator.camera import Camera
from ripemap_simulator.earth import GROUND_ALTITUDE_M, to_lon_lat
from ripemap_simulator.orchard import Orchard
from ripemap_simulator.render import FruitInView
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.trees import BLOCKS

# A fruit is visible if some photo shows at least this share of it.
VISIBLE_SHARE = 0.5
# A tree is truly ready, or nearly so, if at least this share of its fruit is ripe.
READY_SHARE, NEARLY_SHARE = 0.6, 0.3


def tree_table(scenario: Scenario, orchard: Orchard) -> pd.DataFrame:
    """List the trees as a grower's map would: id, row, position, block, variety, lon and lat."""
    trees = orchard.trees
    lon, lat = to_lon_lat(scenario, orchard.bearing_deg, trees.foot).T
    return pd.DataFrame(
        {
            "tree_id": [
                f"{r + 1:02}-{p + 1:03}" for r, p in zip(trees.row, trees.position, strict=True)
            ],
            "row": (trees.row + 1).astype(str),
            "position": trees.position + 1,
            "block": [BLOCKS[block].name for block in trees.block],
            "variety": [
                "bicolour" if scenario.textures else BLOCKS[block].variety for block in trees.block
            ],
            "lon": lon,
            "lat": lat,
        }
    )


def write_map(path: Path, scenario: Scenario, orchard: Orchard) -> None:
    """Write the trees as GeoJSON points, with their heights if the scenario asks for them."""
    heights = not scenario.is_level if scenario.map_heights is None else scenario.map_heights
    features = []
    for tree, foot in zip(
        tree_table(scenario, orchard).to_dict("records"), orchard.trees.foot, strict=True
    ):
        point = [
            tree.pop("lon"),
            tree.pop("lat"),
            *([GROUND_ALTITUDE_M + foot[2]] * heights),
        ]
        geometry = {"type": "Point", "coordinates": point}
        features.append({"type": "Feature", "properties": tree, "geometry": geometry})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def write_truth(
    folder: Path, scenario: Scenario, orchard: Orchard, photos: Mapping[str, FruitInView]
) -> None:
    """Write the scenario, and CSV files of each tree, each fruit and each view of a fruit.

    `photos` gives the fruit in each photo, by its file's name.
    """
    trees, fruit = tree_table(scenario, orchard), orchard.fruit
    observations = pd.concat(
        pd.DataFrame(
            {
                "photo": name,
                "fruit_id": fruit.id[in_view.fruit],
                "x": in_view.pixels[:, 0],
                "y": in_view.pixels[:, 1],
                "r": in_view.radius_px,
                "shown": in_view.shown,
            }
        )
        for name, in_view in photos.items()
    )
    visible = np.isin(fruit.id, observations.fruit_id[observations.shown >= VISIBLE_SHARE])
    lon, lat = to_lon_lat(scenario, orchard.bearing_deg, fruit.centre).T
    fruit_table = pd.DataFrame(
        {"tree_id": trees.tree_id.to_numpy()[fruit.tree], "lon": lon, "lat": lat}, index=fruit.id
    )
    fruit_table = fruit_table.assign(
        height_m=fruit.centre[:, 2].round(3),
        ripe=fruit.ripe,
        visible=visible,
        fallen=fruit.fallen,
        diameter_mm=(2000 * fruit.radius_m).round(1),
        colour=fruit.colour.round(3),
    )
    crop, shown, ripe = (
        np.bincount(fruit.tree[counted & ~fruit.fallen], minlength=len(trees))
        for counted in (True, visible, fruit.ripe)
    )
    share = ripe / np.maximum(crop, 1)
    status = np.select(
        [crop == 0, share >= READY_SHARE, share >= NEARLY_SHARE],
        ["no_fruit", "ready", "nearly"],
        "not_ready",
    )
    trees = trees.assign(fruit=crop, visible_fruit=shown, ripe_share=share.round(3), status=status)
    folder.mkdir(exist_ok=True)
    trees.to_csv(folder / "trees.csv", index=False)
    fruit_table.to_csv(folder / "fruit.csv", index_label="fruit_id")
    observations.round(2).to_csv(folder / "sightings.csv", index=False)
    (folder / "scenario.json").write_text(scenario.model_dump_json(indent=1))


def write_cameras(
    path: Path, scenario: Scenario, bearing_deg: float, cameras: Mapping[str, Camera]
) -> None:
    """Write the true pose and lens of each photo, by its file's name, with DJI's angles."""
    lines = []
    for name, camera in cameras.items():
        lon, lat = to_lon_lat(scenario, bearing_deg, camera.position)
        lines.append(
            {
                "photo": name,
                "drone": camera.drone + 1,
                "take_off": camera.take_off + 1,
                "time_s": round(camera.time_s, 3),
                "lon": lon,
                "lat": lat,
                "height_m": camera.position[2],
                "altitude_m": GROUND_ALTITUDE_M + camera.position[2],
                "yaw_deg": (bearing_deg + camera.heading_deg + 180) % 360 - 180,
                "pitch_deg": -camera.down_deg,
                "focal_px": camera.focal_px,
                "k1": camera.k1,
            }
        )
    pd.DataFrame(lines).to_csv(path, index=False)
