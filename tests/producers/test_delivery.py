"""Brokers that allow less than Ripemap asks for, or stop answering."""

import signal
from contextlib import closing

import psutil
import pytest
from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_producers.delivery import Message, PhotoProducer
from ripemap_producers.journal import Journal
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.watching import Watcher
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.kafka_settings import KafkaSettings
from ripemap_streaming.topic_offsets import ConsumerTopic
from tests.support.commands import finish, ripemap, start, wait_for
from tests.support.photos import jpeg, noise, write_flight
from tests.support.topics import inbox

SIZE = "max.message.bytes"


def impose(monkeypatch, allows, refusal):
    """Put a simulated host's policy in front of the real broker."""
    create = KafkaAdminClient.create_topics

    def create_if_allowed(admin, topics):
        if not all(map(allows, topics.values())):
            raise refusal
        return create(admin, topics)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", create_if_allowed)


@pytest.mark.parametrize(
    ("refusal", "allows", "size", "retention"),
    [
        (
            errors.PolicyViolationError,
            lambda topic: int(topic["configs"].get(SIZE, 0)) <= 8_388_608,
            "8388608",
            "-1",
        ),
        (errors.InvalidConfigurationError, lambda topic: SIZE not in topic["configs"], None, "-1"),
        (
            errors.InvalidRequestError,
            lambda topic: not topic["configs"] and topic["num_partitions"] == -1,
            None,
            None,
        ),
    ],
)
def test_a_topic_gets_what_its_host_allows(
    bootstrap, monkeypatch, refusal, allows, size, retention
):
    impose(monkeypatch, allows, refusal)
    with pytest.warns(match=f"{SIZE} is {size or 'its own default'}"):
        topic = ConsumerTopic(KafkaSettings(bootstrap=bootstrap), refusal.__name__)
    with closing(topic):
        found = topic.admin.describe_configs([ConfigResource("TOPIC", topic.name)])
    own = {
        key: setting["value"]
        for key, setting in found["topic"][topic.name].items()
        if setting["config_source"] == "DYNAMIC_TOPIC_CONFIG"
    }
    assert (own.get(SIZE), own.get("retention.ms")) == (size, retention)


def test_a_host_that_allows_no_topic_is_not_waited_for(bootstrap, monkeypatch):
    impose(monkeypatch, lambda _: False, errors.PolicyViolationError)
    with pytest.raises(RipemapError, match=r"POLICY_VIOLATION.*ask its operator") as raised:
        ConsumerTopic(KafkaSettings(bootstrap=bootstrap), "forbidden")
    assert not isinstance(raised.value, UnreachableError)


@pytest.fixture
def mixed_card(tmp_path):
    """The second and fourth of its five photos are over 100 KB."""
    card = write_flight(tmp_path / "card", 5)
    for n in (1, 3):
        (card / f"DJI_000{n}.JPG").write_bytes(
            jpeg(noise(n), time=f"10:00:0{n}") + bytes(n * 100_000)
        )
    return card


def small_topic(bootstrap, name):
    return ConsumerTopic(KafkaSettings(bootstrap=bootstrap), name, {SIZE: "100000"})


def test_photos_too_large_for_the_topic_are_named_and_the_others_go(bootstrap, mixed_card):
    with closing(small_topic(bootstrap, "small")) as topic:
        kafka = "--bootstrap", bootstrap, "--topic", topic.name
        out, said = ripemap("send", mixed_card, *kafka, status=1)
        assert sum(topic.end_offsets().values()) == 3
    assert out.startswith("3 of 5 photos sent")
    (line,) = said.splitlines()
    assert all(part in line for part in ("0001.JPG", "0003.JPG", SIZE, "--link"))


def test_a_watched_photo_too_large_for_the_topic_is_not_journalled(bootstrap, mixed_card, tmp_path):
    said, topic = [], small_topic(bootstrap, "small-watched")
    with closing(Journal(tmp_path / "sent.db")) as journal:
        watcher = Watcher(
            [str(mixed_card)], EnvelopeBuilder(), MessageBuilder(), journal, said.append
        )
        with closing(watcher.deliveries(lambda: topic)) as deliveries:
            assert [next(deliveries).problem for _ in range(3)] == [None] * 3
        assert [url[-5] for url in journal.sent_to(topic.identity)] == ["0", "2", "4"]
    assert ["too large for Kafka's topic" in line for line in said] == [True, True]


@pytest.fixture
def frozen(bootstrap):
    """Gives a function that stops the real broker's process until the test ends."""

    port = int(bootstrap.rpartition(":")[2])
    (broker,) = (
        child
        for child in psutil.Process().children(recursive=True)
        if "kafka.Kafka" in child.cmdline()
        and any(link.laddr.port == port for link in child.net_connections())
    )
    yield broker.suspend
    broker.resume()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_closing_with_a_photo_on_its_way_hides_no_error(bootstrap, frozen):
    def messages():
        yield (message := Message("hawk", Envelope(name="a.jpg"), jpeg()))
        frozen()
        yield message
        raise RipemapError("the real error")

    with (
        pytest.raises(RipemapError, match="the real error"),
        closing(ConsumerTopic(KafkaSettings(bootstrap=bootstrap), "closing")) as topic,
        closing(PhotoProducer(topic)) as producer,
    ):
        list(producer.deliver(messages()))


def test_ctrl_c_says_how_to_go_on(bootstrap, tmp_path):
    kafka = "--bootstrap", bootstrap, "--topic", "stopped"
    sender = start("send", write_flight(tmp_path, 2), "--speed", 0.01, *kafka)
    try:
        with inbox(bootstrap, "stopped") as messages:
            wait_for(messages)
    finally:
        sender.send_signal(signal.SIGINT)
    assert finish(sender, 130)[1] == "Stopped early. The same command finishes the job.\n"
