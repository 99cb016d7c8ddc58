"""`train classifier` and `train network`, on real Spark, and their models in use."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest
from pyspark.ml import PipelineModel

from ripemap_app.runtime.spark import spark_session
from ripemap_vision.classifier import Classifier
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.model_file import FRUIT_MODEL, read_model
from ripemap_vision.training.loop.checkpoints import history_in
from tests.support.commands import finish, json_lines, ripemap, start, table, wait_for
from tests.support.data_sets import pattern, varied_digit, write_classes
from tests.support.listening import bound_addresses, strace_prefix
from tests.support.photos import jpeg

UNSEEN = {kind: jpeg(pattern(kind, 999)) for kind in ("dots", "stripes")}


@pytest.fixture(scope="module")
def transferred(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    write_classes(folder / "data", 10)
    (folder / "data/dots/<b>.jpg").write_bytes(jpeg()[:-3000])
    heads = ("--head", "forest", "--head", "logistic", "--save-pipeline", "pipeline")
    command = ("train", "classifier", "data", "--out", "grades.ripemap", *heads)
    return folder, json_lines(*command, cwd=folder)[0]


def test_a_classifier_reports_its_scores_and_what_it_skipped(transferred):
    folder, report = transferred
    assert (report["accuracy"], report["heads"]) == (1, {"forest": 1, "logistic": 1})
    assert report["confusion"] == [[1, 0], [0, 1]]
    assert [each["name"] for each in report["skipped"]] == ["data/dots/<b>.jpg"]
    page = (folder / "grades.html").read_text()
    assert "&lt;b&gt;.jpg" in page
    assert report["predictions"][0]["file"] in page


def test_the_saved_pipeline_and_the_model_file_agree(transferred, tmp_path):
    folder, _ = transferred
    (stage,) = folder.glob("pipeline/stages/0_*/metadata/part-*")
    assert '"ripemap.ml.InceptionFeaturizer"' in stage.read_text()
    with spark_session(tmp_path, tmp_path / "log") as spark:
        pipeline = PipelineModel.load(str(folder / "pipeline"))
        pictures = spark.createDataFrame(zip(UNSEEN.values()), "content binary")
        rows = pipeline.transform(pictures).collect()
        broken = pipeline.stages[0].transform(spark.createDataFrame([(b"no",)], "content binary"))
        assert broken.first().features is None
    classifier = Classifier(read_model(folder / "grades.ripemap"))
    for row, content in zip(rows, UNSEEN.values(), strict=True):
        assert classifier.scores(DecodedImage(content)) == pytest.approx(
            list(row.probability), abs=1e-5
        )


def test_the_atlas_says_which_model_made_a_detection(transferred, bootstrap, tmp_path):
    folder, report = transferred
    (tmp_path / "a.jpg").write_bytes(UNSEEN["stripes"])
    shutil.copy(folder / "grades.ripemap", kept := tmp_path / "try #2, 100%.ripemap")
    (tmp_path / "current").symlink_to(kept)
    options = "--model", "current", "--bootstrap", bootstrap, "--conf", "spark.driver.memory=600m"
    ripemap("run", "a.jpg", "--atlas", "a.gpkg", *options, cwd=tmp_path)
    best = max(table(tmp_path / "a.gpkg", "detections"), key=lambda row: row["score"])
    assert (best["model"], best["model_version"], best["label"]) == (
        "grades",
        report["version"],
        "stripes",
    )


def joined_workers(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "pyspark.daemon" in child.cmdline() and child.net_connections("tcp"):
                found.append(child)
    return found


@pytest.mark.fleet
def test_two_workers_outlive_a_kill_and_read_digits_as_people_make_them(data, tmp_path):
    mnist = np.load(data / "mnist/mnist.npz")
    np.savez(
        tmp_path / "few.npz", **{key: mnist[key][: 300 if "test" in key else 5000] for key in mnist}
    )
    command = ("train", "network", "few.npz", "--out", "digits", "--workers", 2, "--json")
    process = start(*command, cwd=tmp_path)
    try:
        wait_for(lambda: history_in(tmp_path / "digits.training") or process.poll() is not None)
        joined_workers(process)[0].kill()
    finally:
        out, errors = finish(process)
    assert "A worker stopped. Going on after epoch" in errors
    assert "after epoch 0" not in errors
    report = json.loads(out)
    assert (report["scored_on"], len(report["epochs"])) == ("test", 12)
    assert report["accuracy"] > 0.93
    curves = b"".join(path.read_bytes() for path in tmp_path.glob("digits.training/curves/*"))
    assert curves.count(b"val_accuracy") >= 12
    classifier, random = Classifier(read_model(tmp_path / "digits")), np.random.default_rng(0)
    changed = [DecodedImage(varied_digit(digit, random)[0]) for digit in mnist["x_test"][:300]]
    assert np.mean([classifier.label(p)[0].index for p in changed] == mnist["y_test"][:300]) > 0.92


def test_a_run_keeps_to_loopback_and_if_it_fails_leaves_the_good_model(tmp_path):
    import keras

    layers = [keras.layers.Flatten(), keras.layers.Dense(8), keras.layers.Dense(2, "softmax")]
    keras.Sequential([keras.Input((12, 12)), *layers]).save(tmp_path / "own.keras")
    (tmp_path / "good").write_bytes(FRUIT_MODEL.read_bytes())
    write_classes(tmp_path / "data", 4)
    options = ("--out", "good", "--network", "own.keras", "--learning-rate", 1e30)
    command = *strace_prefix("binds"), sys.executable, "-m", "ripemap", "train", "network", "data"
    traced = subprocess.Popen(
        [*command, *map(str, options), "--workers", "2"],
        stderr=subprocess.PIPE,
        text=True,
        cwd=tmp_path,
    )
    _, errors = finish(traced, status=1)
    bound = bound_addresses(tmp_path / "binds")
    # Py4J, Spark's driver and its block manager have one each, and so do the two workers.
    assert (set(bound) - {"::1"}, len(bound) >= 5) == ({"127.0.0.1"}, True)
    assert "try a lower --learning-rate" in errors
    assert (tmp_path / "good").read_bytes() == FRUIT_MODEL.read_bytes()
