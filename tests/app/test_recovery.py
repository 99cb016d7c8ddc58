"""A stream goes on rightly after its disk, its checkpoint or its broker has let it down."""

import json
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.topic_offsets import ConsumerTopic
from tests.support.commands import finish, json_lines, ripemap, start, table, wait_for
from tests.support.photos import write_flight


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.fleet
def test_a_full_disk_a_lost_checkpoint_and_aged_out_photos(small_disk, bootstrap, tmp_path):
    photos = sorted(write_flight(tmp_path / "card", 9).iterdir())
    atlas, kafka = small_disk / "a.gpkg", ("--bootstrap", bootstrap, "--topic", "resumed")
    command = "stream", "--atlas", atlas, *kafka, "--model", "fruit"
    stream = start(*command)
    try:
        for count in (2, 4):
            ripemap("send", *photos[count - 2 : count], *kafka)
            wait_for(lambda count=count: len(table(atlas, "photos")) == count)
            shutil.rmtree(small_disk / "a.gpkg.ripemap/scratch/checkpoint", ignore_errors=True)
    finally:
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(bytes(40 * 2**20))
    assert "the disk is full" in finish(stream, status=1)[1]
    ripemap("send", *photos[4:7], *kafka)
    with closing(ConsumerTopic(KafkaSettings(bootstrap=bootstrap), "resumed")) as topic:
        topic.delete_before(topic.end_offsets())
    ripemap("send", *photos[7:], *kafka)
    (small_disk / "filler").unlink()
    out, errors = ripemap(*command, "--drain", "--json")
    assert "offsets 4 to 6" in errors
    assert "Send that flight again" in table(atlas, "rejects")[0]["reason"]
    assert json.loads(out) == {"sent": 2, "stored": 2, "duplicates": 0, "rejected": 0}
    assert json_lines("status", "--atlas", atlas)[0]["sent"] == len(table(atlas, "photos")) == 6


@pytest.mark.fleet
def test_one_stream_on_postgis_refuses_a_second_and_takes_a_new_orchard(
    postgres, bootstrap, tmp_path
):
    atlas, kafka = postgres.new_address(), ("--bootstrap", bootstrap, "--topic", "postgis")
    (tmp_path / "map.csv").write_text(
        "lon,lat\n" + "".join(f"11.25,46.5000{n}\n" for n in range(5))
    )
    ripemap("send", write_flight(tmp_path / "card", 3), "--orchard-name", "new", *kafka)
    stream = start("stream", "--atlas", atlas, *kafka, "--model", "fruit", "--json")
    try:
        wait_for(lambda: table(atlas, "cells") or stream.poll())
        assert "in use" in ripemap("stream", "--atlas", atlas, *kafka, status=1)[1]
        ripemap("add-orchard", "new", "--orchard", tmp_path / "map.csv", "--atlas", atlas)
        wait_for(lambda: any(tree["status"] != "not_seen" for tree in table(atlas, "trees")))
    finally:
        stream.send_signal(signal.SIGINT)
    assert json.loads(finish(stream)[0])["stored"] == 3
