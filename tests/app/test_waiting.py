"""Photos wait in Kafka through a fault that is not theirs, while other drones go on."""

import json
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
from kafka import KafkaProducer

from ripemap_app.pipeline.paused_partitions import LINK_PATIENCE_S, PausedPartitions
from ripemap_app.runtime.broker import Broker
from ripemap_common.errors import ExaminingError, UnreachableError
from ripemap_schemas.envelope import Envelope, Link
from ripemap_schemas.examined import photo_id_of
from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.topic_offsets import ConsumerTopic
from tests.support.broken_models import failing_classifier
from tests.support.commands import finish, json_lines, ripemap, start, table, wait_for
from tests.support.photos import jpeg, noise, write_flight

LINKED = jpeg(noise(1))


def drain_with_two_held_back(atlas, bootstrap, name, share):
    """Send a link, a newer envelope and a plain photo, drain them, and return the command."""
    link = Link(url=f"file://{share}/a.jpg", sha256=photo_id_of(LINKED))
    ConsumerTopic(KafkaSettings(bootstrap=bootstrap), name).close()
    with KafkaProducer(bootstrap_servers=bootstrap) as sender:
        for partition, photo, header in (
            (0, None, Envelope(name="linked.jpg", link=link).to_header()),
            (1, jpeg(noise(2)), b'{"version": 2, "pose": "as only a later release reads it"}'),
            (2, jpeg(noise(3)), Envelope(name="plain.jpg").to_header()),
        ):
            sender.send(name, photo, b"d", [("ripemap", header)], partition).get()
    command = "stream", "--atlas", atlas, "--bootstrap", bootstrap, "--topic", name
    command += "--model", "fruit", "--no-align", "--json"

    errors = ripemap(*command, "--drain", status=1)[1]
    assert "--allow-links" in errors.splitlines()[-1]
    assert "sent by a newer Ripemap" in errors
    assert [photo["name"] for photo in table(atlas, "photos")] == ["plain.jpg"]
    assert table(atlas, "rejects") == []
    with closing(ConsumerTopic(KafkaSettings(bootstrap=bootstrap), name)) as topic:
        assert [topic.first_offsets()[partition] for partition in range(3)] == [0, 0, 1]
    return command


@pytest.mark.fleet
def test_a_link_and_a_newer_envelope_wait_and_stall_no_other_drone(bootstrap, tmp_path):
    drain_with_two_held_back(tmp_path / "a.gpkg", bootstrap, "waiting", tmp_path)


@pytest.mark.fleet
def test_a_stream_on_postgis_stores_a_photo_once_its_fault_has_passed(
    postgres, bootstrap, tmp_path
):
    atlas, share = postgres.new_address(), tmp_path / "share"
    command = drain_with_two_held_back(atlas, bootstrap, "passing", share)
    stream = start(*command, "--allow-links", f"file://{share}")
    try:
        assert any("is it mounted?" in line for line in stream.stderr)
        share.mkdir()
        (share / "a.jpg").write_bytes(LINKED)
        wait_for(lambda: len(table(atlas, "photos")) == 2)
    finally:
        stream.send_signal(signal.SIGINT)
    out, errors = finish(stream)
    assert json.loads(out) == {"sent": 1, "stored": 1, "duplicates": 0, "rejected": 0}
    assert "Photos still wait in Kafka: a photo was sent by a newer Ripemap" in errors
    assert table(atlas, "rejects") == []


@pytest.mark.fleet
def test_a_run_with_a_failing_model_ends_and_the_next_stores_its_photos(bootstrap, tmp_path):
    atlas, flight = tmp_path / "a.gpkg", write_flight(tmp_path / "card", 2)
    command = "run", flight, "--atlas", atlas, "--bootstrap", bootstrap, "--model"
    errors = ripemap(*command, failing_classifier(tmp_path / "broken.ripemap"), status=1)[1]
    assert ".JPG: the model broken failed" in errors.splitlines()[-1]
    assert table(atlas, "rejects") == table(atlas, "photos") == []
    assert json_lines(*command, "fruit")[0]["rejected"] == 0
    assert len(table(atlas, "photos")) == 2


@pytest.mark.fleet
def test_a_run_whose_broker_dies_ends_with_one_message(tmp_path):
    atlas, flight = tmp_path / "a.gpkg", write_flight(tmp_path / "card", 50)
    impatient = (
        "from ripemap import main; from ripemap_app.pipeline import supervisor; "
        "supervisor.SERVER_PATIENCE_S = 1; main.main()"
    )
    others = psutil.Process().children(recursive=True)
    with Broker(tmp_path) as broker:
        broker.wait_until_ready()
        its_own = set(psutil.Process().children(recursive=True)) - set(others)
        (java,) = (process for process in its_own if process.name() == "java")
        command = "run", flight, "--atlas", atlas, "--model", "fruit", "--speed", "0.5"
        run = subprocess.Popen(
            [sys.executable, "-c", impatient, *command, "--bootstrap", broker.kafka.bootstrap],
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            wait_for(lambda: table(atlas, "photos"))
        finally:
            java.kill()
            waiting, last = finish(run, status=1)[1].splitlines()
    assert waiting.startswith("Waiting to go on")
    assert f"Kafka at {broker.kafka.bootstrap} stopped answering. Nothing is lost" in last
    assert table(atlas, "rejects") == []


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("ripemap_app.pipeline.paused_partitions.monotonic", lambda: now[0])
    return now


def tries_within_an_hour(clock, error, must_end):
    paused, tries = PausedPartitions(), []
    paused.pause(0, 0, error)
    for clock[0] in range(3600):
        if paused.release_due(must_end):
            tries.append(clock[0])
            assert not paused.pause(0, 0, error)
    return tries, paused.lasting_error()


def test_a_command_that_must_end_gives_up_on_a_link_that_stays_down(clock):
    tries, error = tries_within_an_hour(clock, down := UnreachableError("expired"), must_end=True)
    assert error is down
    assert tries[-2] <= LINK_PATIENCE_S < tries[-1] < 60


def test_a_command_that_must_end_does_not_try_a_failed_model_again(clock):
    error = ExaminingError("broken")
    assert tries_within_an_hour(clock, error, must_end=True) == ([], error)


def test_an_endless_stream_keeps_trying_and_ever_more_rarely(clock):
    tries, _ = tries_within_an_hour(clock, ExaminingError("broken"), must_end=False)
    assert tries[0] < 10
    assert tries[-1] > 3250
    assert len(tries) < 20
