"""`send --watch` and the other ways of sending, against a real broker."""

import io
import json
import socket
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import fsspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import KafkaConsumer
from moto.server import ThreadedMotoServer

from ripemap_common.errors import UnreachableError
from ripemap_producers.jpeg_completeness import has_all_its_parts, has_its_end
from ripemap_producers.logs.mavlink import mavutil
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.source_files import SourceFile
from ripemap_schemas.envelope import Envelope, Link, parse_envelope
from ripemap_schemas.examined import photo_id_of, unpack_fruit
from ripemap_simulator.flight import Flight
from ripemap_simulator.scenario import Scenario
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.model_file import FRUIT_MODEL
from ripemap_vision.training.evaluation.box_scoring import count_hits
from tests.producers.test_logs import flight_messages
from tests.support import link
from tests.support.commands import finish, ripemap, start, table, wait_for
from tests.support.photos import jpeg, noise, write_flight
from tests.support.postgres import free_port


@contextmanager
def inbox(bootstrap, topic):
    """Gives a function that lists all the messages so far."""
    seen = []
    with closing(
        KafkaConsumer(topic, bootstrap_servers=bootstrap, auto_offset_reset="earliest")
    ) as consumer:

        def messages():
            seen.extend(m for part in consumer.poll(100).values() for m in part)
            return seen

        yield messages


@contextmanager
def watching(*arguments, **options):
    process = start("send", "--watch", *arguments, **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def journalled(state):
    with closing(sqlite3.connect(state / "sent.db")) as journal:
        return journal.execute("SELECT count(*) FROM sent").fetchone()[0]


def test_it_waits_for_whole_files_and_a_dead_link_and_outlives_a_power_cut(bootstrap, tmp_path):
    card, radio = tmp_path / "card", link.Link(int(bootstrap.rpartition(":")[2]))
    photos = [jpeg(noise(n)) for n in range(3)]
    command = card, "--bootstrap", f"127.0.0.1:{radio.port}", "--topic", "watched", "--json"
    command += "--state", tmp_path
    radio.cut()
    with closing(radio), inbox(bootstrap, "watched") as messages:
        with watching(*command) as drone:
            card.mkdir()
            (card / "0.jpg").write_bytes(photos[0])
            (card / "1.jpg").write_bytes(photos[1][:-900] + bytes(900))
            wait_for(lambda: "as long as it takes" in drone.stderr.readline())
            radio.mend()
            wait_for(lambda: "link is back" in drone.stderr.readline())
            wait_for(lambda: journalled(tmp_path) == 1)
        (card / "2.jpg").write_bytes(photos[2])
        with watching(*command) as drone:
            wait_for(lambda: len(messages()) == 2)
            (card / "1.jpg").write_bytes(photos[1])
            wait_for(lambda: len(messages()) == 3)
            wait_for(lambda: journalled(tmp_path) == 3)
            drone.terminate()
            assert json.loads(finish(drone)[0]) == {"sent": 2}
        assert [message.value for message in messages()] == [photos[0], photos[2], photos[1]]
    assert [path.read_bytes() for path in sorted(card.iterdir())] == photos


def two_pictures():
    noise(1).save(both := io.BytesIO(), "MPO", save_all=True, append_images=[noise(2)])
    return both.getvalue()


@given(st.floats(0, 1), st.booleans())
def test_no_part_of_a_file_passes_for_the_whole(share, preallocated):
    whole = two_pictures()
    part = whole[: int(share * len(whole))].ljust(len(whole) * preallocated, b"\0")
    assert (has_its_end(part) and has_all_its_parts(part)) == (part == whole)


def test_a_camera_without_gps_gets_its_pose_from_live_mavlink(bootstrap, tmp_path):
    port, mav = free_port(), mavutil().mavlink.MAVLink(None, 1, 1)
    options = "--mavlink", f"udpin:127.0.0.1:{port}", "--pitch", -45, "--state", tmp_path / "state"
    with (
        watching(tmp_path, "--bootstrap", bootstrap, "--topic", "mavlink", *options) as drone,
        inbox(bootstrap, "mavlink") as messages,
        socket.socket(type=socket.SOCK_DGRAM) as radio,
    ):
        drone.stderr.readline()
        started = int(time.time())
        taken = f"{datetime.fromtimestamp(started + 2, UTC):%Y:%m:%d %H:%M:%S}"
        (tmp_path / "a.jpg").write_bytes(jpeg(lon=None, xmp={}, exif={"DateTimeOriginal": taken}))

        def fly_on():
            for message in flight_messages(mav, time.time() - started, start_s=started):
                radio.sendto(message.pack(mav), ("127.0.0.1", port))
            return messages()

        wait_for(fly_on, 30)
        pose = parse_envelope(messages()[0].headers[0][1]).pose
    assert (pose.lon, pose.height_m, pose.yaw, pose.pitch) == pytest.approx(
        (11.25002, 12, 90, -45), abs=2e-6
    )


def test_a_shrunk_photo_gives_the_original_s_id_pose_and_fruit(tmp_path):
    scenario = Scenario(rows=2, trees_per_row=8, height_m=6, view="down", drones=1)
    path = next(iter(Flight(scenario, tmp_path / "flight").photos()))
    sent = MessageBuilder(70).build(EnvelopeBuilder().outgoing_photo(SourceFile(path)))
    assert len(sent.jpeg) < path.stat().st_size / 3
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions())
    small, whole = (
        examiner.examine(sent.jpeg, sent.envelope.to_header()),
        examiner.examine(path.read_bytes(), None),
    )
    assert (small.photo_id, small.tags) == (whole.photo_id, whole.tags)
    found, wanted = (unpack_fruit(e.predictions[0].fruit) for e in (small, whole))
    assert count_hits(found, wanted[:, [0, 1, 2, 2]]) > 0.85 * max(len(found), len(wanted)) > 10


def test_a_shrunk_photo_is_turned_as_its_original_is(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(noise(0, (3200, 2400)), main={"Orientation": 6}))
    shot = EnvelopeBuilder().outgoing_photo(SourceFile(tmp_path / "a.jpg"))
    small = DecodedImage.of_shrunk_copy(MessageBuilder(5).build(shot).jpeg, shot.tags).scaled(1 / 8)
    assert np.abs(small.astype(int) - DecodedImage(shot.read()).scaled(1 / 8)).mean() < 3


@pytest.fixture
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    files = fsspec.filesystem("s3", endpoint_url=endpoint, key="k", secret="s")
    files.mkdir("farm")
    yield (
        files,
        {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "k",
            "AWS_SECRET_ACCESS_KEY": "s",
            "AWS_EC2_METADATA_DISABLED": "true",
        },
    )
    server.stop()


def test_a_bucket_is_replayed_as_a_swarm_followed_and_linked_to(bucket, bootstrap, tmp_path):
    (files, env), kafka = bucket, ("--bootstrap", bootstrap, "--topic", "links")
    for n, name in enumerate(["open/a/0", "open/a/1", "open/b/0", "open/b/1", "openly/0"]):
        files.pipe(f"farm/{name}.JPG", jpeg(noise(n), time=f"{10 + n // 2}:00:0{n % 2}"))
    ripemap("send", "s3://farm/open/a", "s3://farm/open/b", "--swarm", "--link", *kafka, env=env)
    uploading = "--upload-to", "s3://farm/open/up", "--drone", "local"
    (tmp_path / "a.jpg").write_bytes(jpeg(noise(9)))
    ripemap("send", tmp_path / "a.jpg", *uploading, *kafka, env=env)
    with (
        watching("s3://farm/openly", "--link", *kafka, env=env),
        inbox(bootstrap, "links") as messages,
    ):
        wait_for(lambda: len(messages()) == 6)
        files.pipe("farm/openly/1.JPG", jpeg(noise(7)))
        wait_for(lambda: len(messages()) == 7)
        assert not any(message.value for message in messages())
    files.pipe("farm/open/b/1.JPG", jpeg(noise(8)))
    atlas, allowed = tmp_path / "a.gpkg", ("--allow-links", "s3://farm/open", "--model", "fruit")
    ripemap("stream", "--atlas", atlas, *kafka, *allowed, "--drain", env=env)
    assert sorted(p["drone"] for p in table(atlas, "photos")) == [
        "DJI #1",
        "DJI #1",
        "DJI #2",
        "local",
    ]
    reasons = sorted(row["reason"][-9:] for row in table(atlas, "rejects"))
    assert reasons == [" its hash", "ks` names", "ks` names"]


@pytest.mark.parametrize("way", ["../b.jpg", "%2e%2e/b.jpg", "x::file://{}/b.jpg"])
def test_a_link_cannot_leave_its_prefix(tmp_path, way):
    (tmp_path / "open").mkdir()
    (tmp_path / "b.jpg").write_bytes(jpeg())
    url = f"file://{tmp_path}/open/{way.format(tmp_path)}"
    header = Envelope(link=Link(url=url, sha256=photo_id_of(jpeg()))).to_header()
    examiner = Examiner([], ExaminerOptions(link_prefixes=(f"file://{tmp_path}/open",)))
    assert "no prefix" in examiner.examine(None, header).reason


def test_a_swarm_takes_off_at_once(tmp_path):
    from ripemap_producers.flights import plan_sending

    folders = [str(write_flight(tmp_path / name, 2)) for name in "ab"]
    timetable = plan_sending(folders, EnvelopeBuilder(), None, swarm=True)
    assert [(due, shot.drone[-1]) for due, shot in timetable] == [
        (0, "1"),
        (0, "2"),
        (1, "1"),
        (1, "2"),
    ]


def test_a_store_that_is_down_is_waited_for_and_a_hopeless_link_is_not(tmp_path):
    def follow(prefix, name):
        header = Envelope(link=Link(url=f"{prefix}/{name}", sha256="0" * 64)).to_header()
        return Examiner([], ExaminerOptions(link_prefixes=(prefix,))).examine(None, header).reason

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for prefix in (f"http://127.0.0.1:{deaf.getsockname()[1]}", f"file://{tmp_path}"):
            with pytest.raises(UnreachableError):
                follow(prefix, "a.jpg")
    (tmp_path / "mounted").touch()
    assert all("cannot be read" in follow(f"file://{tmp_path}", name) for name in ("a", "a" * 300))
