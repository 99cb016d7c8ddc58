"""False-colour, thermal and spherical pictures are told from ordinary photos."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from ripemap_schemas.envelope import Envelope
from ripemap_schemas.tags.kind import kind_by_name
from ripemap_schemas.tags.reading import read_file_tags, read_tags
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import Scene
from ripemap_simulator.scenario import Scenario
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.false_colour import kind_by_pixels
from ripemap_vision.model_file import FRUIT_MODEL, read_model, write_model
from tests.support.commands import json_lines
from tests.support.photos import DJI, jpeg, noise

LOW = DJI | {"drone-dji:RelativeAltitude": 4}
PANORAMA = {"GPano:ProjectionType": "equirectangular"}


@pytest.fixture(scope="module")
def orchard():
    scenario = Scenario(seed=5, rows=2, trees_per_row=4)
    return DecodedImage.of_pixels(Scene(scenario).photograph(true_cameras(scenario)[0])[0]).resized(
        1000, 750
    )


def bands(*names):
    items = "".join(f"<rdf:li>{name}</rdf:li>" for name in names)
    return {"elements": f"<Camera:BandName><rdf:Seq>{items}</rdf:Seq></Camera:BandName>"}


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"xmp": {"drone-dji:ImageSource": "MS_NIR_CAMERA"}}, "false colour"),
        ({"xmp": {"drone-dji:ImageSource": "InfraredCamera"}}, "thermal"),
        ({"xmp": {"drone-dji:ImageSource": "WideCamera"}}, None),
        (bands("Red edge"), "false colour"),
        (bands("Red", "Green", "NIR"), "false colour"),
        (bands("Red", "Green", "Blue"), None),
        (bands("RGB"), None),
        (bands("LWIR"), "thermal"),
        ({"main": {"Model": "Survey3W_RGN"}}, "false colour"),
        ({"main": {"Model": "Survey3W_RGB"}}, None),
        ({"main": {"Model": "M3T"}, "image": noise(0, (640, 512))}, "thermal"),
        ({"main": {"Model": "M3T"}, "image": noise(0, (640, 480))}, None),
        ({"xmp": PANORAMA}, "spherical"),
        ({"main": {"Model": "RICOH THETA Z1"}, "image": noise(0, (640, 320))}, "spherical"),
        ({"image": noise(0, (640, 320))}, None),
    ],
)
def test_tags_tell_the_kind(options, kind):
    assert read_tags(io.BytesIO(jpeg(**options))).kind == kind


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("card/DJI_20260914100000_0001_F.JPG", "false colour"),
        ("card\\dji_20260914100000_0001_ms_nir.jpg", "false colour"),
        ("DJI_20260914100000_0001_T_point3.JPG", "thermal"),
        ("DJI_20260914100000_0001_THRM (2).JPG", "thermal"),
        ("DJI_20260914100000_0001_D.JPG", None),
        ("DJI_20260914100000_0001_Fuji.JPG", None),
        ("DJI_20260914100000_0001_F/DJI_0001.JPG", None),
        ("row_F.jpg", None),
        ("PANO0001.JPG", None),
    ],
)
def test_only_a_maker_s_own_names_tell_the_kind(name, kind):
    assert kind_by_name(name) == kind


def in_palette(pixels, palette):
    index = cv2.equalizeHist(cv2.GaussianBlur(pixels[..., 1], (0, 0), 2))
    return Image.fromarray(cv2.applyColorMap(index, palette)[..., ::-1])


def test_pixels_tell_one_band_and_colour_maps(orchard):
    palettes = cv2.COLORMAP_JET, cv2.COLORMAP_INFERNO
    for image in (Image.fromarray(orchard[..., 0]), *(in_palette(orchard, p) for p in palettes)):
        assert kind_by_pixels(DecodedImage(jpeg(image))) == "false colour"


@pytest.mark.parametrize(
    "gains", [(1, 1, 1), (1.3, 1, 0.6), (0.75, 1, 1.35), (1.12, 0.9, 1.12), (0.05,) * 3, (9,) * 3]
)
def test_no_light_makes_an_orchard_false(orchard, gains):
    lit = np.clip(orchard * np.array(gains), 0, 255).astype(np.uint8)
    assert kind_by_pixels(DecodedImage.of_pixels(lit)) is None


def test_real_photos_are_told_apart(data):
    caught = {}
    for path in (*data.glob("flights/*/*.[jJ][pP][gG]"), *data.glob("cameras/*/*.jpg")):
        kind = read_file_tags(path).kind or kind_by_pixels(DecodedImage(path.read_bytes()))
        caught.setdefault(kind, set()).add(path.parent.name)
    assert caught == {
        "false colour": {"seneca"},
        "thermal": {"dji_thermal"},
        None: {"brighton_beach", "consumer", "exif_samples"},
    }
    tiles = sorted(data.glob("fruit/*/images/val/*.jpg"))[::3]
    assert {kind_by_pixels(DecodedImage(path.read_bytes())) for path in tiles} == {None}


def test_they_are_neither_searched_nor_aligned_and_that_is_said(orchard, tmp_path):
    ordinary, folder = Image.fromarray(orchard), tmp_path / "card"
    photos = {
        "DJI_20260914100000_0001_D.JPG": (jpeg(ordinary, xmp=LOW), None),
        "DJI_20260914100000_0001_T.JPG": (jpeg(ordinary, xmp=LOW), "thermal"),
        "panorama.jpg": (jpeg(ordinary, xmp=LOW | PANORAMA), "spherical"),
        "renamed.jpg": (jpeg(in_palette(orchard, cv2.COLORMAP_JET), xmp=LOW), "false colour"),
    }
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions())
    folder.mkdir()
    for name, (photo, kind) in photos.items():
        (folder / name).write_bytes(photo)
        found = examiner.examine(photo, Envelope(name=name).to_header())
        assert found.tags.kind == found.predictions[0].flaw == kind
        assert (found.predictions[0].fruit is None) == (found.features is None) == bool(kind)
    kinds = [kind for _, kind in photos.values()]
    inspected, detected = json_lines("inspect", folder), json_lines("detect", folder)
    assert [(row["kind"], row["resolves_fruit"]) for row in inspected] == [
        (k, not k) for k in kinds
    ]
    said = [f"not searched for fruit, as it is a {kind} picture" for kind in kinds[1:]]
    assert [row["note"] for row in inspected[1:]] == [row["error"] for row in detected[1:]] == said
    assert "fruit" in detected[0]


def test_a_detector_of_other_things_may_search_false_colours(orchard, tmp_path):
    model = read_model(FRUIT_MODEL)
    card = model.card.model_copy(update={"name": "deer", "counts": "deer"})
    write_model(tmp_path / "deer.ripemap", model._replace(card=card))
    examiner = Examiner([FRUIT_MODEL, tmp_path / "deer.ripemap"], ExaminerOptions())
    fruit, deer = examiner.examine(
        jpeg(Image.fromarray(orchard[..., 0]), xmp=LOW), None
    ).predictions
    assert (fruit.flaw, fruit.fruit) == ("false colour", None)
    assert (deer.flaw, type(deer.fruit)) == (None, bytes)
