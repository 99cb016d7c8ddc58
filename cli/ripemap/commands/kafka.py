"""Commands for Kafka's side: the broker and the producer."""

import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from ripemap.commands import options as opt
from ripemap.output import counted, progress_bars, say, say_json, warn
from ripemap_schemas.envelope import DEFAULT_TOPIC


def broker(
    data: Annotated[Path, typer.Option(help="The folder for its data.")] = Path("ripemap-broker"),
    port: opt.Port = None,
    topic: opt.TopicName = DEFAULT_TOPIC,
    as_json: opt.Json = False,
) -> None:
    """Run Kafka on this machine until Ctrl-C."""
    from ripemap.broker import Broker
    from ripemap.java import find_java
    from ripemap.workspace import held
    from ripemap_producers.topic import Topic

    find_java()
    with held(data, data) as folder, Broker(folder, port) as kafka, suppress(KeyboardInterrupt):
        kafka.wait_until_ready()
        Topic(kafka.bootstrap, topic).close()
        if as_json:
            say_json({"bootstrap": kafka.bootstrap, "topic": topic})
        else:
            say(f"Kafka is ready: use --bootstrap {kafka.bootstrap}. Ctrl-C stops it.")
        while True:
            kafka.check()
            time.sleep(0.5)


def send(
    photos: opt.Photos,
    bootstrap: Annotated[str, typer.Option(help="HOST:PORT of Kafka.")],
    topic: opt.TopicName = DEFAULT_TOPIC,
    speed: opt.Speed = None,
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
    from ripemap_producers.delivery import deliver
    from ripemap_producers.folder import list_photos, replay
    from ripemap_producers.topic import Topic

    envelope = opt.envelope_of(
        height, yaw, pitch, focal, orchard=orchard_name, flight=flight, survey=survey
    )
    files = list_photos(photos)
    sent = unreadable = 0
    with closing(Topic(bootstrap, topic)) as destination:
        try:
            with progress_bars() as bars:
                acknowledged = deliver(replay(files, envelope, drone, speed), destination)
                for delivered in bars.track(acknowledged, len(files), description="Sent"):
                    sent += 1
                    if delivered.problem:
                        unreadable += 1
                        warn(f"{delivered.name}: {delivered.problem}")
        finally:
            if as_json:
                say_json({"sent": sent})
            else:
                say(f"{sent:,} of {counted(len(files), 'photo')} sent and acknowledged.")
    if unreadable == sent:
        raise typer.Exit(1)
