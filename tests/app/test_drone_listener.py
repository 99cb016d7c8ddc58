"""The broker's listener for drones, and TLS and SASL for the producer and for Spark."""

import json
import tomllib
from contextlib import closing, suppress

import psutil
import pytest
from kafka import KafkaAdminClient, admin

from tests.support.commands import finish, free_port, json_lines, ripemap, start, table, wait_for
from tests.support.photos import write_flight


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listener")
    broker = start(
        "broker", "--host", "127.0.0.1", "--drone-port", free_port(), "--json", cwd=folder
    )
    try:
        addresses = json.loads(broker.stdout.readline())
        write_flight(folder / "card", 2)
        yield folder, addresses
    finally:
        broker.terminate()
        finish(broker)


def test_only_a_drone_with_its_password_may_send(listener):
    folder, _ = listener
    ripemap("add-drone", "hawk", cwd=folder)
    assert (folder / "hawk.toml").stat().st_mode & 0o077 == 0
    assert json_lines("send", "card", "--kafka", "hawk.toml", cwd=folder) == [{"sent": 2}]
    _, errors = ripemap(
        "send", "card", "--kafka", "hawk.toml", "--topic", "other", cwd=folder, status=1
    )
    assert "ask its operator" in errors
    ripemap("remove-drone", "hawk", cwd=folder)
    _, errors = ripemap("send", "card", "--watch", "--kafka", "hawk.toml", cwd=folder, status=1)
    assert "uthentication" in errors


@pytest.mark.fleet
def test_spark_logs_in_with_the_same_file_and_shows_no_secret(listener, tmp_path):
    folder, addresses = listener
    ripemap("add-drone", "reader", cwd=folder)
    password = tomllib.loads((folder / "reader.toml").read_text())["password"]
    photos = admin.ResourcePattern(admin.ResourceType.TOPIC, addresses["topic"])
    with closing(KafkaAdminClient(bootstrap_servers=addresses["bootstrap"])) as operator:
        rights = admin.ACLOperation.ALL, admin.ACLPermissionType.ALLOW
        operator.create_acls([admin.ACL("User:reader", "*", *rights, photos)])
    ripemap("send", "card", "--kafka", "reader.toml", cwd=folder)
    # The event log holds all that Spark's UI shows.
    settings = (
        "eventLog.enabled=true",
        f"eventLog.dir={tmp_path}",
        "eventLog.compress=false",
        "log.level=INFO",
    )
    options = "--kafka", "reader.toml", "--model", "fruit", *(f"--conf=spark.{s}" for s in settings)
    stream = start("stream", "--atlas", tmp_path / "a.gpkg", *options, cwd=folder)
    try:
        wait_for(lambda: len(table(tmp_path / "a.gpkg", "photos")) == 2 or stream.poll())
        commands = []
        for child in psutil.Process(stream.pid).children(True):
            # One that has just ended is in no list of processes.
            with suppress(psutil.NoSuchProcess):
                commands.append(" ".join(child.cmdline()))
    finally:
        stream.terminate()
    shown = [*finish(stream), *commands]
    shown += [path.read_text(errors="ignore") for path in tmp_path.rglob("*") if path.is_file()]
    assert any("SparkSubmit" in command for command in commands)
    assert any("SparkListenerSQLExecutionStart" in text for text in shown)
    assert not any(password in text for text in shown)
