"""The flights that `ripemap simulate` writes."""

import json
import re

import pandas as pd
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from tests.support.commands import ripemap


def test_a_seed_always_gives_the_same_flight(tmp_path):
    def flown(name, seed):
        ripemap(
            "simulate",
            tmp_path / name,
            "--seed",
            seed,
            "--rows",
            1,
            "--trees",
            3,
            "--width",
            640,
            "--ordinary",
        )
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert flown("a", 1) == flown("b", 1) != flown("c", 2)
    assert "not empty" in ripemap("simulate", tmp_path / "a", status=1)[1]


def test_textures_are_cut_from_yolo_data_sets(tmp_path, data):
    size = "--rows", 1, "--trees", 3, "--width", 640

    def photos(name, *options):
        ripemap("simulate", tmp_path / name, *size, *options)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.JPG"))]

    drawn, textured = photos("drawn"), photos("textured", "--textures", data / "fruit/pear")
    assert len(textured) == len(drawn) > 0
    assert set(textured).isdisjoint(drawn)

    (empty := tmp_path / "empty").mkdir()
    errors = ripemap("simulate", tmp_path / "refused", *size, "--textures", empty, status=1)[1]
    assert f"{empty}: no .jpg" in errors


@pytest.fixture(scope="module")
def hillside(tmp_path_factory):
    """A flight with a battery swap, and a line for each photo of its true camera and its tags."""
    folder = tmp_path_factory.mktemp("hillside") / "flight"
    ripemap(
        *("simulate", folder, "--form", "wall", "--rows", 1, "--trees", 12, "--width", 640),
        *("--slope", 0.2, "--no-map-heights", "--launch", 3, "--date", "2027-09-22"),
        *("--drones", 1, "--battery-swaps", 1, "--swap-rise", 4, "--no-lens-data"),
    )
    lines = []
    for path in sorted(folder.rglob("*.JPG")):
        with Image.open(path) as photo:
            exif, xmp = photo.getexif(), photo.info["xmp"].decode()
        lines.append(
            dict(re.findall(r'drone-dji:(\w+)="([^"]*)"', xmp))
            | {"photo": path.name, "altitude": float(exif.get_ifd(IFD.GPSInfo)[GPS.GPSAltitude])}
            | {"taken": exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal]}
        )
    return folder, pd.read_csv(folder / "truth/cameras.csv").merge(pd.DataFrame(lines))


def test_each_take_off_has_its_own_datum_after_a_pause(hillside):
    _, photos = hillside
    datum = photos.altitude - photos.RelativeAltitude.astype(float)
    assert datum.to_numpy() == pytest.approx(photos.take_off.map({1: 243, 2: 247}), abs=0.01)
    assert photos.time_s.diff()[photos.take_off.diff() == 1].item() > 120


def test_rtk_tags_agree_with_the_true_cameras_and_can_lack_the_lens(hillside):
    _, photos = hillside
    assert photos.altitude.to_numpy() == pytest.approx(photos.altitude_m, abs=0.1)
    assert ((photos.GimbalYawDegree.astype(float) - photos.yaw_deg + 1) % 360).max() < 2
    assert photos.height_m.max() - photos.height_m.min() == pytest.approx(0.2 * 9.9, abs=0.5)
    assert photos.taken.str.startswith("2027:09:22").all()
    assert "DewarpData" not in photos


def test_the_truth_s_files_agree_and_leave_fallen_fruit_out_of_the_crop(hillside):
    folder, _ = hillside
    trees, fruit, sightings = (
        pd.read_csv(folder / f"truth/{name}.csv") for name in ("trees", "fruit", "sightings")
    )
    hanging = fruit[~fruit.fallen].tree_id.value_counts().reindex(trees.tree_id, fill_value=0)
    assert hanging.tolist() == trees.fruit.tolist()
    assert set(sightings.fruit_id[sightings.shown >= 0.5]) == set(fruit.fruit_id[fruit.visible])
    assert fruit.visible[fruit.fallen].any()
    points = json.loads((folder / "orchard.geojson").read_text())["features"]
    assert {len(point["geometry"]["coordinates"]) for point in points} == {2}


def test_an_impossible_option_is_refused_before_anything_is_written(tmp_path):
    assert "wind" in ripemap("simulate", tmp_path / "out", "--wind", 5, status=1)[1]
    assert not (tmp_path / "out").exists()
