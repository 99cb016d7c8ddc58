"""The commands that store photos in an atlas: `run` and `stream`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from ripemap.commands import option_groups as groups
from ripemap.commands import options as opt
from ripemap.output import ProgressBars
from ripemap.summary import exit_interrupted, say_run
from ripemap_app.runtime.java import find_java
from ripemap_schemas.tree_update import DEFAULT_TREES_TOPIC

KAFKA = groups.Kafka.heading


def run(
    *,
    photos: opt.Photos,
    atlas: opt.Atlas,
    every: opt.Every = None,
    orchard: groups.Orchard,
    examining: groups.Examining,
    tags: groups.MissingTags,
    logs: groups.FlightLogs,
    names: groups.Names,
    replay: groups.Replay,
    kafka: groups.Kafka,
    topic: Annotated[
        str | None,
        Option(help="The photos' topic; by default one for this atlas.", rich_help_panel=KAFKA),
    ] = None,
    spark: groups.Spark,
    as_json: opt.Json = False,
) -> None:
    """Find the fruit in a flight's photos, and store the results.

    The photos go through Kafka and Spark into an atlas, and the command ends when all are stored.
    It starts both itself unless you name others. Most flights need only:

    \b
        ripemap run PHOTOS --orchard MAP --atlas farm.gpkg
    """
    find_java()
    from ripemap_app.importing import import_photos

    source = groups.photo_source(photos, every, tags, logs, orchard.orchard_name, names, replay)
    config = groups.pipeline_config(examining, kafka, spark, topic)
    result = import_photos(source, atlas, orchard.setup(), config, ProgressBars())
    say_run(result.summary, as_json)
    if result.interrupted:
        exit_interrupted()
    result.check()


def stream(
    *,
    atlas: opt.Atlas,
    drain: Annotated[
        bool, Option("--drain", help="End once the photos that wait now are stored.")
    ] = False,
    allow_links: Annotated[
        list[str] | None,
        Option(help="A URL under which messages may link to photos. May be repeated."),
    ] = None,
    orchard: groups.Orchard,
    examining: groups.Examining,
    kafka: groups.Kafka,
    topic: groups.TopicName = None,
    trees_topic: Annotated[
        str,
        Option(help="The topic of tree updates; an empty name sends none.", rich_help_panel=KAFKA),
    ] = DEFAULT_TREES_TOPIC,
    port: groups.BrokerPort = None,
    spark: groups.Spark,
    as_json: opt.Json = False,
) -> None:
    """Store photos from Kafka in an atlas as they arrive.

    It runs until Ctrl-C, and starts an embedded broker unless you name a Kafka.
    """
    find_java()
    from ripemap_app.live_stream import stream_photos

    config = groups.pipeline_config(examining, kafka, spark, topic, tuple(allow_links or ()))
    config = replace(config, broker_port=port, trees_topic=trees_topic)
    say_run(stream_photos(atlas, orchard.setup(), config, drain, ProgressBars()), as_json)
