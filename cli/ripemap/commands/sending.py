"""The command that runs on a drone: `send`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ripemap.commands import option_groups as groups
from ripemap.commands import options as opt
from ripemap.output import ProgressBars, say, say_json
from ripemap.summary import exit_interrupted
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM

if TYPE_CHECKING:
    from ripemap_app.sending import Delivery


@dataclass(frozen=True)
class Watching:
    heading = "Sending while the drone flies"
    watch: Annotated[
        bool, Option("--watch", help="Follow the folders or buckets until Ctrl-C.")
    ] = False
    state: Annotated[
        Path | None, Option(help="The folder in which --watch remembers what was sent.")
    ] = None
    mavlink: Annotated[
        str | None, Option(help="With --watch, poses from udpin:HOST:PORT or DEVICE,BAUD.")
    ] = None


@dataclass(frozen=True)
class SendingLess:
    heading = "Sending fewer bytes through Kafka"
    shrink: Annotated[
        bool, Option("--shrink", help="Send no more pixels than the detector needs.")
    ] = False
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM
    link: Annotated[
        bool, Option("--link", help="Send each photo's URL and hash in place of its bytes.")
    ] = False
    upload_to: Annotated[
        str | None, Option(help="Copy each photo under this URL, and send that link.")
    ] = None


def send(
    *,
    photos: opt.Photos,
    orchard_name: opt.OrchardName = None,
    every: opt.Every = None,
    kafka: groups.Kafka,
    topic: groups.TopicName = None,
    watching: Watching,
    less: SendingLess,
    tags: groups.MissingTags,
    logs: groups.FlightLogs,
    names: groups.Names,
    replay: groups.Replay,
    as_json: opt.Json = False,
) -> None:
    """Send photos to Kafka, from a drone or a folder.

    They go in the order in which they were taken. Give --bootstrap or --kafka.
    """
    from ripemap_app.sending import Delivery
    from ripemap_producers.message_builder import MessageBuilder

    if not (settings := kafka.settings()):
        raise RipemapError("say where Kafka is, with --bootstrap or --kafka")
    if watching.mavlink and not watching.watch:
        raise RipemapError("--mavlink goes with --watch; for a past flight, give its --log")
    source = groups.photo_source(photos, every, tags, logs, orchard_name, names, replay)
    messages = MessageBuilder(less.fruit_mm if less.shrink else None, less.link, less.upload_to)
    delivery = Delivery(source, messages, settings, topic, ProgressBars())
    if watching.watch:
        with suppress(KeyboardInterrupt), _saying_how_many(delivery, as_json):
            delivery.watch(watching.state, watching.mavlink)
        return
    try:
        with _saying_how_many(delivery, as_json):
            count = delivery.send_all()
    except KeyboardInterrupt:
        exit_interrupted()
    if count.unusable == count.sent:
        raise typer.Exit(1)


@contextmanager
def _saying_how_many(delivery: "Delivery", as_json: bool) -> Iterator[None]:
    """Say how many photos were sent, however the block ends, if sending had started."""
    try:
        yield
    finally:
        if (count := delivery.count) and as_json:
            say_json({"sent": count.sent})
        elif count:
            share = f"{count.sent:,} of " if count.total else ""
            say(f"{share}{counted(count.total or count.sent, 'photo')} sent and acknowledged.")
