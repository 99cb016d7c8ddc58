"""`send` and `stream` as commands of their own, beside other Kafka clients."""

import json
import signal
import sqlite3

import jsonschema
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.tree_update import TreeUpdate
from tests.support.commands import finish, json_lines, ripemap, start, table, wait_for
from tests.support.orchards import grid_trees
from tests.support.paths import ROOT
from tests.support.photos import jpeg, noise, write_flight


def test_a_stream_outlives_bad_messages_and_frees_the_disk(bootstrap, broker_folder, tmp_path):
    atlas, kafka = tmp_path / "live.gpkg", ("--bootstrap", bootstrap, "--topic", "live")
    flight = write_flight(tmp_path / "flight", 3)
    for photo in flight.iterdir():
        with photo.open("ab") as padded:
            padded.truncate(40 * 2**20)
    assert json_lines("send", flight, *kafka) == [{"sent": 3}]
    with KafkaProducer(bootstrap_servers=bootstrap) as other:
        other.send("live", None, b"\xff").get()
        other.send("live", jpeg(noise(8)), headers=[("ripemap", b"{oops")]).get()
        other.send("live", jpeg(noise(9)), headers=[("trace", b"1")]).get()
    stream = start("stream", "--atlas", atlas, *kafka, "--json")
    try:
        wait_for(lambda: len(table(atlas, "ledger")) == 6)
        wait_for(lambda: len([*broker_folder.glob("kafka/live-*/*.log*")]) == 4, 60)
    finally:
        stream.send_signal(signal.SIGINT)
    assert json.loads(finish(stream)[0]) == {"sent": 6, "stored": 4, "duplicates": 0, "rejected": 2}
    reasons = sorted(row["reason"].partition(":")[0] for row in table(atlas, "rejects"))
    assert reasons == ["malformed envelope", "null message"]
    assert [bool(photo["geom"]) for photo in table(atlas, "photos")] == [True] * 4


def test_a_sink_that_fails_mid_batch_loses_and_doubles_nothing(bootstrap, tmp_path):
    atlas, kafka = tmp_path / "a.gpkg", ("--bootstrap", bootstrap, "--topic", "failing")
    ripemap("send", write_flight(tmp_path / "flight", 5), *kafka)
    GeoPackage(atlas, write=True).close()
    sqlite3.connect(atlas).executescript(
        """CREATE TRIGGER fault AFTER INSERT ON ledger WHEN NEW."offset" = 3
        BEGIN SELECT json('not json'); END"""
    )
    assert str(atlas) in ripemap("stream", "--atlas", atlas, *kafka, "--drain", status=1)[1]
    sqlite3.connect(atlas).executescript("DROP TRIGGER fault")
    assert json_lines("stream", "--atlas", atlas, *kafka, "--drain") == [
        {"sent": 5, "stored": 5, "duplicates": 0, "rejected": 0}
    ]


def test_tree_updates_reach_their_topic_after_a_crash(bootstrap, tmp_path):
    atlas, topic = tmp_path / "a.gpkg", "tree-updates"
    stream = (
        "stream",
        "--atlas",
        atlas,
        "--bootstrap",
        bootstrap,
        "--topic",
        "unused",
        "--trees-topic",
        topic,
        "--drain",
    )
    # As a stream leaves it that dies after its commit: changed, and nothing published.
    with GeoPackage(atlas, write=True) as store:
        for trees in (4, 3):
            save_map(store, "orchard", grid_trees(1, trees))
    ripemap(*stream)
    consumer = KafkaConsumer(
        topic, bootstrap_servers=bootstrap, auto_offset_reset="earliest", consumer_timeout_ms=3000
    )
    latest = {json.loads(message.key)[1]: message.value for message in consumer}
    consumer.close()
    assert latest.pop("1-4") is None
    schema = json.loads((ROOT / "schemas/tree_update.schema.json").read_text())
    assert schema == {"$schema": schema["$schema"], **TreeUpdate.model_json_schema()}
    assert sorted(latest) == ["1-1", "1-2", "1-3"]
    for value in latest.values():
        jsonschema.validate(json.loads(value), schema)


def test_a_refused_photo_is_not_counted_as_sent(bootstrap, tmp_path):
    admin = KafkaAdminClient(bootstrap_servers=bootstrap)
    admin.create_topics(
        {"tiny": {"configs": {"max.message.bytes": "1000"}}}, wait_for_metadata=True
    )
    admin.close()
    flight = write_flight(tmp_path, 1)
    out, errors = ripemap(
        "send", flight, "--bootstrap", bootstrap, "--topic", "tiny", "--json", status=1
    )
    assert json.loads(out) == {"sent": 0}
    assert "DJI_0000.JPG: too large for Kafka" in errors
