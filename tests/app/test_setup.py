"""What Ripemap needs on a machine: Java, the jars and Inception's weights."""

import sys
from importlib.metadata import version

import numpy as np
import pytest

from ripemap_app.models import model_files
from ripemap_app.runtime.jars import jar_paths, pinned_jars
from ripemap_app.runtime.java import find_java
from ripemap_common.errors import RipemapError
from ripemap_vision import pretrained
from ripemap_vision.classifier import Classifier
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.model_file import read_model
from tests.support.commands import ripemap


@pytest.mark.parametrize(
    ("script", "found"), [(None, "none"), ('echo version \\"1.8.0\\" >&2', "Java 8")]
)
def test_missing_or_old_java_gets_one_line(tmp_path, script, found):
    if script:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/java").chmod(0o755)
    _, errors = ripemap("broker", status=1, cwd=tmp_path, env={"JAVA_HOME": str(tmp_path)})
    (line,) = errors.splitlines()
    assert f"Java 17 or later, and found {found}" in line
    assert "install" in line


def test_native_windows_is_sent_to_wsl(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(RipemapError, match="WSL2"):
        find_java.__wrapped__()


def test_the_connector_matches_pyspark():
    assert {j.version for j in pinned_jars("spark") if "spark" in j.group} == {version("pyspark")}


def test_a_changed_jar_is_refused(tmp_path, monkeypatch):
    for path in jar_paths("spark"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.setenv("RIPEMAP_JARS", str(tmp_path))
    last = jar_paths("spark")[-1]
    last.write_bytes(last.read_bytes() + b"\0")
    with pytest.raises(RipemapError, match="checksum"):
        jar_paths("spark")


def test_a_weights_folder_without_weights_is_named(tmp_path):
    with pytest.raises(RipemapError, match=r"holds no model\.safetensors"):
        model_files(["inception-v3"], tmp_path)


def test_int8_inception_knows_apples_and_follows_the_float_model(data):
    from safetensors.numpy import load_file

    from ripemap_vision.training.networks.inception import build_inception

    int8 = Classifier(read_model(model_files(["inception-v3"], None)[0]))
    tiles = sorted((data / "fruit/apple_ripening/images/val").iterdir())[::20]
    pictures = [DecodedImage(path.read_bytes()) for path in tiles]
    network = build_inception(load_file(pretrained.fetch(pretrained.INCEPTION, None)))
    outputs = network(np.stack([p.resized(299, 299) for p in pictures]))
    exact, features = np.asarray(outputs["scores"]), np.asarray(outputs["features"])
    errors = features - [int8.features(picture)[: features.shape[1]] for picture in pictures]
    # It is 0.057, and 0.082 without the corrected biases.
    assert np.linalg.norm(errors) < 0.08 * np.linalg.norm(features)
    best = [int8.label(picture)[0] for picture in pictures]
    assert [exact[n, label.index] for n, label in enumerate(best)] == pytest.approx(
        exact.max(axis=1), abs=0.02
    )
    fruit = {"rose hip", "hip", "pomegranate", "Granny Smith", "fig", "orange", "lemon"}
    assert sum(label.label in fruit for label in best) > len(best) / 2
