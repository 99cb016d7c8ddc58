"""The command that runs on a drone."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import counted, progress_bars, say, say_json, warn
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM

INTERRUPTED = 130
STOPPED_EARLY = "Stopped early. The same command finishes the job."


def send(
    photos: opt.Photos,
    bootstrap: opt.Bootstrap = None,
    kafka_file: opt.KafkaFile = None,
    topic: opt.TopicName = None,
    watch: Annotated[
        bool, Option("--watch", help="Follow the folders or buckets until Ctrl-C.")
    ] = False,
    state: Annotated[
        Path | None, Option(help="The folder in which --watch remembers what was sent.")
    ] = None,
    shrink: Annotated[
        bool, Option("--shrink", help="Send no more pixels than the detector needs.")
    ] = False,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    link: Annotated[
        bool, Option("--link", help="Send each photo's URL and hash in place of its bytes.")
    ] = False,
    upload_to: Annotated[
        str | None, Option(help="Copy each photo under this URL, and send that link.")
    ] = None,
    mavlink: Annotated[
        str | None, Option(help="With --watch, poses from udpin:HOST:PORT or DEVICE,BAUD.")
    ] = None,
    logs: opt.Logs = None,
    clock_offset: opt.ClockOffset = 0,
    mount: opt.MountKind = "gimbal",
    mount_yaw: opt.MountYaw = 0,
    every: opt.Every = None,
    speed: opt.Speed = None,
    swarm: opt.Swarm = False,
    drone: opt.Drone = None,
    orchard_name: opt.OrchardName = None,
    flight: opt.Flight = None,
    survey: opt.Survey = None,
    height: opt.Height = None,
    yaw: opt.Yaw = None,
    pitch: opt.Pitch = None,
    focal: opt.Focal = None,
    as_json: opt.Json = False,
) -> None:
    """Send photos to Kafka, in the order in which they were taken."""
    from ripemap_app.runtime.cache import state_folder
    from ripemap_producers.delivery import PhotoProducer
    from ripemap_producers.flights import plan_sending
    from ripemap_producers.journal import Journal
    from ripemap_producers.logs.live import LiveTrajectory
    from ripemap_producers.message_builder import MessageBuilder
    from ripemap_producers.outgoing import EnvelopeBuilder
    from ripemap_producers.timetable import replay
    from ripemap_producers.topic import Topic
    from ripemap_producers.unsent import GO_ON, Unsent
    from ripemap_producers.watching import Watcher

    if not (kafka := opt.kafka_of(bootstrap, kafka_file)):
        raise RipemapError("say where Kafka is, with --bootstrap or --kafka")
    if mavlink and not watch:
        raise RipemapError("--mavlink goes with --watch; for a past flight, give its --log")
    envelope = opt.envelope_of(
        height, yaw, pitch, focal, orchard=orchard_name, flight=flight, survey=survey
    )
    message_builder = MessageBuilder(fruit_mm if shrink else None, link, upload_to)

    def connect() -> Topic:
        return Topic(kafka, topic or kafka.topic)

    def envelope_builder(*live: LiveTrajectory) -> EnvelopeBuilder:
        pose_lookup = opt.poser_of(logs, clock_offset, mount, mount_yaw, pitch, *live)
        return EnvelopeBuilder(envelope, drone or kafka.drone, pose_lookup)

    if not watch:
        unsent = Unsent()
        try:
            timetable = plan_sending(photos, envelope_builder(), every, swarm)
            messages = unsent.messages_of(
                replay(unsent.within_reach(timetable), speed), message_builder
            )
            with closing(connect()) as reached, closing(PhotoProducer(reached)) as producer:
                usable = _report(producer.deliver(messages, unsent.add), len(timetable), as_json)
        except KeyboardInterrupt:
            warn(STOPPED_EARLY)
            raise typer.Exit(INTERRUPTED) from None
        except UnreachableError as error:
            raise RipemapError(f"{error}. {GO_ON}") from error
        unsent.check()
        if not usable:
            raise typer.Exit(1)
        return
    (state := state or state_folder("send")).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        journal = stack.enter_context(closing(Journal(state / "sent.db")))
        live = []
        if mavlink:
            live.append(stack.enter_context(closing(LiveTrajectory(mavlink, state / "mavlink.db"))))
        watched = envelope_builder(*live)
        warn("Watching for photos. Ctrl-C stops it.")
        _report(
            Watcher(photos, watched, message_builder, journal, warn).deliveries(connect),
            None,
            as_json,
        )


def _report(acknowledged: Iterator[Envelope], total: int | None, as_json: bool) -> int:
    """Show the photos go, say how many did however it ends, and return how many were usable."""
    sent = unusable = 0
    try:
        with progress_bars() as bars:
            for envelope in bars.track(acknowledged, total, description="Sent"):
                sent += 1
                if envelope.problem:
                    unusable += 1
                    warn(f"{envelope.name}: {envelope.problem}")
    finally:
        if as_json:
            say_json({"sent": sent})
        else:
            say(
                f"{f'{sent:,} of ' * bool(total)}{counted(total or sent, 'photo')} sent and "
                "acknowledged."
            )
    return sent - unusable
