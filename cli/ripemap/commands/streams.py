"""Commands that stream photos into an atlas."""

import re
import secrets
from contextlib import suppress
from typing import Annotated

import typer

from ripemap.commands import options as opt
from ripemap.commands.sending import INTERRUPTED, STOPPED_EARLY
from ripemap.output import progress_bars, warn
from ripemap_app.runtime.java import find_java
from ripemap_common.errors import RipemapError, UnreachableError
from ripemap_schemas.envelope import DEFAULT_TOPIC
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM
from ripemap_schemas.tree_update import DEFAULT_TREES_TOPIC


def run(
    photos: opt.Photos,
    atlas: opt.Atlas,
    orchard_map: opt.OrchardMap = None,
    varieties: opt.Varieties = None,
    models: opt.Models = None,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    align: opt.Align = True,
    every_pixel: opt.EveryPixel = False,
    height: opt.Height = None,
    yaw: opt.Yaw = None,
    pitch: opt.Pitch = None,
    focal: opt.Focal = None,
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
    bootstrap: opt.Bootstrap = None,
    kafka_file: opt.KafkaFile = None,
    master: opt.Master = None,
    conf: opt.Conf = None,
    device: opt.Device = "auto",
    topic: Annotated[str | None, typer.Option(help="By default, one for this atlas alone.")] = None,
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Send photos through Kafka and Spark into an atlas, and end when all are stored."""
    find_java()
    from ripemap.summary import report_run
    from ripemap_app.atlas_setup import prepare_atlas
    from ripemap_app.importing import fly
    from ripemap_app.models import model_files
    from ripemap_app.pipeline.supervisor import PipelineConfig
    from ripemap_atlas.store import ledger
    from ripemap_producers.flights import plan_sending
    from ripemap_producers.outgoing import EnvelopeBuilder
    from ripemap_producers.timetable import replay
    from ripemap_producers.unsent import GO_ON, Unsent
    from ripemap_streaming.examining import ExaminerOptions

    run_id = secrets.token_hex(8)
    envelope = opt.envelope_of(
        height, yaw, pitch, focal, orchard=orchard_name, flight=flight, survey=survey, run=run_id
    )
    pose_lookup = opt.poser_of(logs, clock_offset, mount, mount_yaw, pitch)
    timetable = plan_sending(photos, EnvelopeBuilder(envelope, drone, pose_lookup), every, swarm)
    settings = ExaminerOptions(fruit_mm=fruit_mm, align=align, every_pixel=every_pixel)
    kafka, cluster = opt.kafka_of(bootstrap, kafka_file), opt.cluster_of(master, conf)
    plan = PipelineConfig(
        model_files(models or (), weights), settings, topic, kafka, cluster, verbose=verbose
    ).on(device, weights)
    poses = [shot.tags.pose for _, shot in timetable if shot.tags]
    flown = [
        (pose.lon, pose.lat) for pose in poses if pose.lon is not None and pose.lat is not None
    ]
    with prepare_atlas(atlas, orchard_name, orchard_map, varieties, flown) as store:
        before, unsent = ledger.last_entry(store), Unsent()
        try:
            fly(store, plan, replay(unsent.within_reach(timetable), speed), len(timetable), unsent)
        except KeyboardInterrupt:
            report_run(store, before, run_id, as_json, finished=False)
            warn(STOPPED_EARLY)
            raise typer.Exit(INTERRUPTED) from None
        except UnreachableError as error:
            raise RipemapError(f"{error}. {GO_ON}") from error
        receipt = report_run(store, before, run_id, as_json, finished=not unsent)
        unsent.check()
    if receipt.sent != len(timetable):
        raise RipemapError(f"{len(timetable)} photos were sent, but {receipt.sent} arrived")
    if receipt.rejected == receipt.sent:
        raise RipemapError("no photo was usable")


def stream(
    atlas: opt.Atlas,
    bootstrap: opt.Bootstrap = None,
    kafka_file: opt.KafkaFile = None,
    topic: opt.TopicName = None,
    master: opt.Master = None,
    conf: opt.Conf = None,
    device: opt.Device = "auto",
    allow_links: Annotated[
        list[str] | None,
        typer.Option(help="A URL under which messages may link to photos. May be repeated."),
    ] = None,
    port: opt.Port = None,
    orchard_map: opt.OrchardMap = None,
    orchard_name: opt.OrchardName = None,
    varieties: opt.Varieties = None,
    models: opt.Models = None,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    align: opt.Align = True,
    every_pixel: opt.EveryPixel = False,
    trees_topic: Annotated[
        str, typer.Option(help="For tree updates; an empty name sends none.")
    ] = DEFAULT_TREES_TOPIC,
    drain: Annotated[
        bool, typer.Option("--drain", help="End once what waits now is stored.")
    ] = False,
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Store photos from Kafka in an atlas as they arrive, until Ctrl-C."""
    find_java()
    from ripemap.summary import report_run
    from ripemap_app.atlas_setup import prepare_atlas
    from ripemap_app.models import model_files
    from ripemap_app.pipeline.lifecycle import running_pipeline
    from ripemap_app.pipeline.supervisor import PipelineConfig
    from ripemap_atlas.store import ledger
    from ripemap_streaming.examining import ExaminerOptions

    if odd := [url for url in allow_links or () if not re.match(r"\w+://[^/]+|file:///\w", url)]:
        raise RipemapError(
            f"--allow-links {odd[0]}: name a bucket or folder, as in s3://farm/photos"
        )
    settings = ExaminerOptions(
        fruit_mm=fruit_mm,
        align=align,
        every_pixel=every_pixel,
        link_prefixes=tuple(allow_links or ()),
    )
    kafka = opt.kafka_of(bootstrap, kafka_file)
    plan = PipelineConfig(
        model_files(models or (), weights),
        settings,
        topic or (kafka.topic if kafka else DEFAULT_TOPIC),
        kafka,
        opt.cluster_of(master, conf),
        port=port,
        verbose=verbose,
        trees_topic=trees_topic,
        shared=True,
    ).on(device, weights)
    with prepare_atlas(atlas, orchard_name, orchard_map, varieties) as store:
        before = ledger.last_entry(store)
        with running_pipeline(store, plan) as pipeline, suppress(KeyboardInterrupt):
            warn(
                "Waiting for photos: ripemap send PHOTOS --bootstrap "
                f"{pipeline.topic.kafka.bootstrap}"
            )
            end = pipeline.end_offsets()
            with progress_bars() as bars:
                bar = bars.add_task("Received", total=None)
                while not (drain and pipeline.has_reached(end)):
                    pipeline.tick()
                    bars.update(bar, completed=ledger.last_entry(store) - before)
        report_run(store, before, None, as_json)
