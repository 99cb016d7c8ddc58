"""A standalone Spark cluster, three brokers and PostGIS."""

import json
import os
import subprocess
from contextlib import closing

import pytest

from tests import faults
from tests.support.apple_photos import apple_photo
from tests.support.cluster import SPARK_ENVIRONMENT, SPARK_HOME, KafkaCluster, SparkCluster
from tests.support.commands import json_lines, ripemap, table
from tests.support.data_sets import write_classes
from tests.support.paths import ROOT
from tests.support.photos import write_flight

pytestmark = pytest.mark.fleet


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def kafka(folder):
    with closing(KafkaCluster(folder)) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def spark(folder):
    with closing(SparkCluster(folder)) as cluster:
        yield cluster


def test_spark_submit_runs_the_query_with_nothing_passing_the_driver(
    kafka, spark, postgres, folder, tmp_path
):
    atlas, source = postgres.new_address(), ("--bootstrap", kafka.bootstrap, "--topic", "submitted")
    ripemap("send", write_flight(tmp_path / "flight", 40), *source)
    settings = {
        # The evidence of these photos is over a megabyte.
        "spark.driver.maxResultSize": "60k",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        # So that both executors are there before the first task.
        "spark.cores.max": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    }
    done = subprocess.run(
        [
            *(SPARK_HOME / "bin/spark-submit", "--master", spark.master),
            *(f"--conf={key}={value}" for key, value in settings.items()),
            *(
                ROOT / "deploy/submit.py",
                "stream",
                *source,
                "--drain",
                "--json",
            ),
        ],
        env=os.environ | SPARK_ENVIRONMENT | {"RIPEMAP_ATLAS": atlas.text},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    (receipt,) = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    assert receipt == {"sent": 40, "stored": 40, "duplicates": 0, "rejected": 0}
    assert len(table(atlas, "detections")) >= 5 * 40
    assert len(list(folder.glob("worker*/app-*/*/inception-v3*"))) == 2
    assert not (folder / "no-cache").exists()


def test_the_gpu_path_is_scheduled_on_gpus(kafka, spark, folder, tmp_path):
    (tmp_path / "a.jpg").write_bytes(apple_photo(0, 0))
    cluster = "--bootstrap", kafka.bootstrap, "--master", spark.master, "--device", "gpu"
    small = (f"--conf=spark.{s}" for s in ("executor.cores=1", "task.cpus=1", "executor.memory=1g"))
    ripemap("run", "a.jpg", "--atlas", "a.gpkg", "--model", "fruit", *cluster, *small, cwd=tmp_path)
    assert len(table(tmp_path / "a.gpkg", "detections")) >= 3
    assert any("gpu -> " in log.read_text() for log in folder.glob("worker*/app-*/*/stderr"))


def test_a_network_trains_across_the_executors(spark, tmp_path):
    options = "--workers", 2, "--epochs", 2, "--master", spark.master
    data = write_classes(tmp_path / "data", 10)
    (report,) = json_lines("train", "network", data, "--out", tmp_path / "model", *options)
    assert report["epochs"][1]["loss"] < report["epochs"][0]["loss"]


def test_after_one_of_each_fault_the_atlas_is_that_of_a_quiet_run(kafka, spark, postgres, tmp_path):
    assert "stored once each" in faults.check(tmp_path, kafka, spark, postgres, 168, 6, seed=1)
