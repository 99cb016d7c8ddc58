"""`ripemap run`, with a real broker, Spark and model."""

import json
import re
import signal
from contextlib import closing

import pytest

from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.topic_offsets import ConsumerTopic
from tests.support.commands import (
    answers,
    finish,
    json_lines,
    marked_processes,
    ripemap,
    start,
    table,
    wait_for,
)
from tests.support.photos import claiming_size, jpeg, noise, write_flight

GOOD = 12
BAD = {
    "empty.jpg": (b"", "empty"),
    "cut.jpg": (jpeg()[:-3000], "cut off"),
    "text.jpg": (b"hello", "not a JPEG"),
    "lost.jpg": (jpeg(lon=None), "no GPS position"),
    "billion.jpg": (claiming_size(jpeg(), 40_000, 25_000), "40000 x 25000"),
    "over.jpg": (jpeg(), "64 MB"),
}


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = write_flight(tmp_path_factory.mktemp("card"), GOOD)
    for name, (content, _) in BAD.items():
        (folder / name).write_bytes(content)
    for name, size in [
        *((f"DJI_000{n}.JPG", 64 * 2**20) for n in range(3, 9)),
        ("over.jpg", 64 * 2**20 + 1),
    ]:
        with (folder / name).open("ab") as padded:
            padded.truncate(size)
    return folder


@pytest.fixture(scope="module")
def undisturbed(card, tmp_path_factory):
    atlas = tmp_path_factory.mktemp("ü, and #more") / "quiet one.gpkg"
    out, errors = ripemap("run", card, "--atlas", atlas, "--json", mark=atlas)
    return atlas, json.loads(out), errors, marked_processes(atlas)


def test_every_photo_is_accounted_for(undisturbed):
    atlas, receipt, _, _ = undisturbed
    assert receipt == {
        "sent": GOOD + len(BAD),
        "stored": GOOD,
        "duplicates": 0,
        "rejected": len(BAD),
    }
    reasons = {row["name"].rpartition("/")[2]: row["reason"] for row in table(atlas, "rejects")}
    assert all(reason in reasons[name] for name, (_, reason) in BAD.items()), reasons
    assert (
        len([row for row in table(atlas, "detections") if row["model"] == "inception-v3"])
        == 5 * GOOD
    )
    assert json_lines("status", "--atlas", atlas)[0]["photos"] == GOOD


def test_it_is_quiet_and_leaves_nothing_behind(undisturbed):
    atlas, _, errors, processes = undisturbed
    assert processes == []
    assert "WARN" not in errors
    assert "TensorFlow" not in errors
    assert sum(path.stat().st_size for path in atlas.parent.rglob("*")) < 2**21


@pytest.mark.fleet
def test_killed_at_any_stage_it_ends_with_the_same_atlas(card, undisturbed, tmp_path):
    atlas = tmp_path / "killed.gpkg"
    command = ("run", card, "--atlas", atlas, "--speed", 1.5, "--json")
    kafka = tmp_path / "killed.gpkg.ripemap"
    for stage in (
        (kafka / "kafka.properties").exists,
        lambda: any(log.stat().st_size for log in kafka.glob("kafka/ripemap.run.*/*.log")),
        lambda: table(atlas, "photos"),
    ):
        process = start(*command, mark=atlas)
        try:
            wait_for(stage)
        finally:
            process.kill()
            process.communicate()
        wait_for(lambda: not marked_processes(atlas), 30)
    receipt = json.loads(ripemap(*command)[0])
    assert receipt["duplicates"] > 0
    assert receipt["stored"] + receipt["duplicates"] == GOOD
    assert answers(atlas) == answers(undisturbed[0])
    assert len(table(atlas, "rejects")) == len(BAD)


@pytest.mark.fleet
def test_ctrl_c_stops_one_run_while_another_goes_on(card, tmp_path):
    slow, hopeless = tmp_path / "slow.gpkg", tmp_path / "hopeless.gpkg"
    interrupted = start("run", card, "--atlas", slow, "--speed", 0.01, mark=slow)
    other = start("run", card / "text.jpg", "--atlas", hopeless)
    try:
        wait_for(lambda: table(slow, "photos"))
        assert "in use" in ripemap("run", card, "--atlas", slow, status=1)[1]
    finally:
        interrupted.send_signal(signal.SIGINT)
    assert "1 stored" in finish(interrupted, status=130)[0]
    assert marked_processes(slow) == []
    assert "no photo was usable" in finish(other, status=1)[1]


def test_a_card_pulled_out_in_mid_run_rejects_nothing(bootstrap, tmp_path):
    card, atlas = write_flight(tmp_path / "card", 3), tmp_path / "a.gpkg"
    (card / "DJI_0001.JPG").write_bytes(jpeg(noise(1), time="10:00:00"))
    (card / "DJI_0002.JPG").write_bytes(jpeg(noise(2), time="10:00:06"))
    (card / "DJI_0003.JPG").write_bytes(jpeg(noise(3), time="10:09:00"))
    (trees := tmp_path / "trees.csv").write_text("lon,lat\n11.25,46.5\n11.251,46.5\n")
    options = "--bootstrap", bootstrap, "--topic", "pulled", "--model", "fruit", "--speed", 1
    process = start("run", card, "--atlas", atlas, "--orchard", trees, *options)
    try:
        with closing(ConsumerTopic(KafkaSettings(bootstrap=bootstrap), "pulled")) as topic:
            wait_for(lambda: sum(topic.end_offsets().values()) >= 2 or process.poll())
    finally:
        card.rename(tmp_path / "out")
    out, errors = finish(process, status=1)
    assert out == "2 photos sent: 2 stored, 0 duplicates, 0 rejected.\n"
    assert re.search(r"2 not sent.*0002.JPG.*0003.JPG.*card was taken out.*same command", errors)
    assert "Fly again" not in errors
    assert (len(table(atlas, "photos")), table(atlas, "rejects")) == (2, [])


def test_the_real_flight_on_someone_elses_kafka(data, bootstrap, tmp_path):
    flight, atlas = data / "flights/brighton_beach", tmp_path / "flight.gpkg"
    assert json_lines("run", flight, "--atlas", atlas, "--bootstrap", bootstrap) == [
        {"sent": 18, "stored": 18, "duplicates": 0, "rejected": 0}
    ]
    (found,) = json_lines("locate", flight / "DJI_0018.JPG", 2000, 1125, "--atlas", atlas)
    assert (found["lon"], found["lat"]) == pytest.approx((-91.99456, 46.842607), abs=5e-5)
