"""What a model says that it counts, and model files of the first release.

Commit a33a031 wrote the two files in released/models. `train network data --epochs 4 --workers 2`
made grades.ripemap from `write_classes(data, 10)`, and `train detector set --steps 3` made
fruit.ripemap from `write_plums(set, 6)`. The versions here are those that it printed.
"""

import json
import shutil
import warnings
import zipfile
from pathlib import Path

import pytest

from ripemap_app.models import model_files
from ripemap_common.errors import RipemapError
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.classifier import Classifier
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.model_file import CARD, FORMAT, FRUIT_MODEL, read_model, write_model
from tests.support.apple_photos import apple_photo
from tests.support.commands import json_lines, ripemap
from tests.support.data_sets import pattern, write_plums
from tests.support.paths import RELEASED
from tests.support.photos import jpeg

CLASSIFIER, DETECTOR = RELEASED / "models/grades.ripemap", RELEASED / "models/fruit.ripemap"
VERSIONS = {CLASSIFIER: "77d120051400", DETECTOR: "d2ec00c8babe", FRUIT_MODEL: "ee68c6ef1f4c"}


def stored_card(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(CARD))


@pytest.mark.parametrize("path", VERSIONS)
def test_a_model_of_format_1_keeps_its_version_when_read_and_written(path, tmp_path):
    write_model(tmp_path / "again", model := read_model(path))
    assert model.version == read_model(tmp_path / "again").version == VERSIONS[path]
    assert stored_card(path)["format"] == stored_card(tmp_path / "again")["format"] == 1


def test_a_classifier_of_format_1_still_labels():
    classifier = Classifier(read_model(CLASSIFIER))
    for kind, seed in (("dots", 1), ("stripes", 101)):
        assert classifier.label(DecodedImage(jpeg(pattern(kind, seed))))[0].label == kind


def test_a_grower_s_model_called_fruit_does_not_pass_for_the_built_in_one(tmp_path):
    copy = Path(shutil.copy(FRUIT_MODEL, tmp_path / "copy"))
    predictions = (
        Examiner([DETECTOR, copy], ExaminerOptions()).examine(apple_photo(0, 0), None).predictions
    )
    assert [(f.model, f.version, f.counts, f.every_pixel) for f in predictions] == [
        ("own-fruit", VERSIONS[DETECTOR], None, True),
        ("fruit", VERSIONS[FRUIT_MODEL], None, False),
    ]


def test_a_file_called_fruit_is_not_passed_over_in_silence(tmp_path, monkeypatch):
    shutil.copy(DETECTOR, tmp_path / "fruit")
    monkeypatch.chdir(tmp_path)
    with pytest.warns(match=r"--model \./fruit"):
        assert model_files(["fruit"], None) == [FRUIT_MODEL]


def test_an_owner_says_what_an_old_detector_counts(tmp_path):
    path = Path(shutil.copy(DETECTOR, tmp_path / "old.ripemap"))
    with pytest.warns(match="does not say what it counts.*ripemap model .* --counts") as warned:
        model_files([str(path), "fruit", str(CLASSIFIER)], None)
    assert len(warned) == 1
    (tmp_path / "current").symlink_to(path)
    (said,) = json_lines("model", tmp_path / "current", "--counts", " Blossom")
    assert (said["counts"], said["labels"], stored_card(path)["format"]) == (
        "blossom",
        ["blossom"],
        2,
    )
    new, old = read_model(path), read_model(DETECTOR)
    assert (new.graph, new.card.threshold) == (old.graph, old.card.threshold)
    # So that an atlas takes the predictions of the same photos anew.
    assert new.version != old.version
    with warnings.catch_warnings(action="error"):
        model_files([str(path)], None)


@pytest.mark.parametrize(
    ("model", "cause"), [(CLASSIFIER, "classifier"), (FRUIT_MODEL, "built-in")]
)
def test_only_a_grower_s_detector_can_be_told_what_it_counts(tmp_path, model, cause):
    path = Path(shutil.copy(model, tmp_path))
    assert cause in ripemap("model", path, "--counts", "blossom", status=1)[1]
    assert path.read_bytes() == model.read_bytes()


@pytest.mark.fleet
def test_a_detector_of_blossom_says_so_in_its_file_and_its_predictions(tmp_path):
    file = write_plums(tmp_path / "set", 4) / "boxes.json"
    file.write_text(file.read_text().replace("plum", "Blossom"))
    out, errors = ripemap("train", "detector", "set", "--out", "fruit", "--steps", 3, cwd=tmp_path)
    assert 'It counts "blossom", not fruit' in errors
    assert out.endswith("--model ./fruit\n")
    (found,) = (
        Examiner([tmp_path / "fruit"], ExaminerOptions())
        .examine(apple_photo(0, 0), None)
        .predictions
    )
    assert (found.model, found.counts) == ("own-fruit", "blossom")


def test_a_model_of_a_later_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr(CARD, json.dumps({"format": FORMAT + 1}))
    with pytest.raises(RipemapError, match="newer Ripemap"):
        read_model(tmp_path / "m")
