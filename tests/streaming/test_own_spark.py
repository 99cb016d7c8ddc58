"""The DataFrame transform, in a session that Ripemap did not start."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.commands import ripemap

SCRIPT = """
import json, sys
from pyspark.sql import SparkSession
from ripemap.api import examine_photos

builder = SparkSession.builder.config("spark.ui.enabled", "false")
builder = builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
spark = getattr(builder, sys.argv[1])("local[1]").getOrCreate()
photos = spark.read.format("binaryFile").load(sys.argv[2]).select("path", "content")
rows = examine_photos(photos, models=["fruit"]).collect()
found = sorted((row.error or "", len(row.fruit or [])) for row in rows)
print(json.dumps([type(spark).__module__, *found]))
spark.stop()
"""


@pytest.mark.parametrize("kind", ["master", "remote"])
def test_classic_and_connect_sessions(tmp_path, kind):
    ripemap("simulate", tmp_path / "f", "--rows", 1, "--trees", 2, "--drones", 1)
    photos = tmp_path / "f/photos/drone1"
    (photos / "bad.jpg").write_bytes(b"no")
    env = {**os.environ, "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, kind, photos],
        capture_output=True,
        text=True,
        env=env,
        cwd=tmp_path,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    module, *good, bad = json.loads(done.stdout.splitlines()[-1])
    assert ("connect" in module) == (kind == "remote")
    assert bad == ["not a JPEG", 0]
    assert len(good) == 4
    assert all(error == "" and fruit > 10 for error, fruit in good)
