"""Commands that stream photos into an atlas."""

import secrets
from contextlib import suppress
from typing import Annotated

import typer

from ripemap.commands import options as opt
from ripemap.java import find_java
from ripemap.output import progress_bars, warn
from ripemap_schemas.envelope import DEFAULT_TOPIC
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.evidence import DEFAULT_FRUIT_MM
from ripemap_schemas.tree_update import DEFAULT_TREES_TOPIC

INTERRUPTED = 130


def run(
    photos: opt.Photos,
    atlas: opt.Atlas,
    orchard_map: opt.OrchardMap = None,
    varieties: opt.Varieties = None,
    models: opt.Models = None,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    align: opt.Align = True,
    height: opt.Height = None,
    yaw: opt.Yaw = None,
    pitch: opt.Pitch = None,
    focal: opt.Focal = None,
    speed: opt.Speed = None,
    drone: opt.Drone = None,
    orchard_name: opt.OrchardName = None,
    flight: opt.Flight = None,
    survey: opt.Survey = None,
    bootstrap: opt.Bootstrap = None,
    topic: Annotated[str | None, typer.Option(help="By default, one for this atlas alone.")] = None,
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Send photos through Kafka and Spark into an atlas, and end when all are stored."""
    find_java()
    from ripemap.flying import fly
    from ripemap.models import model_files
    from ripemap.own_atlas import own_atlas
    from ripemap.pipeline import Plan
    from ripemap.summary import report_run
    from ripemap_atlas.store import ledger
    from ripemap_producers.folder import list_photos, replay
    from ripemap_streaming.examining import Settings

    run_id = secrets.token_hex(8)
    envelope = opt.envelope_of(
        height, yaw, pitch, focal, orchard=orchard_name, flight=flight, survey=survey, run=run_id
    )
    files = list_photos(photos)
    settings = Settings(fruit_mm=fruit_mm, align=align)
    plan = Plan(model_files(models or (), weights), settings, topic, bootstrap, verbose=verbose)
    flown = [photo.lon_lat for photo in files if photo.lon_lat]
    with own_atlas(atlas, orchard_name, orchard_map, varieties, flown) as store:
        before = ledger.last_entry(store)
        try:
            fly(store, plan, replay(files, envelope, drone, speed), len(files))
        except KeyboardInterrupt:
            report_run(store, before, run_id, as_json)
            warn("Stopped early. The same command finishes the job.")
            raise typer.Exit(INTERRUPTED) from None
        receipt = report_run(store, before, run_id, as_json)
    if receipt.sent != len(files):
        raise RipemapError(f"{len(files)} photos were sent, but {receipt.sent} arrived")
    if receipt.rejected == receipt.sent:
        raise RipemapError("no photo was usable")


def stream(
    atlas: opt.Atlas,
    bootstrap: opt.Bootstrap = None,
    topic: opt.TopicName = DEFAULT_TOPIC,
    port: opt.Port = None,
    orchard_map: opt.OrchardMap = None,
    orchard_name: opt.OrchardName = None,
    varieties: opt.Varieties = None,
    models: opt.Models = None,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    align: opt.Align = True,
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
    from ripemap.models import model_files
    from ripemap.own_atlas import own_atlas
    from ripemap.pipeline import Plan, running_pipeline
    from ripemap.summary import report_run
    from ripemap_atlas.store import ledger
    from ripemap_streaming.examining import Settings

    settings = Settings(fruit_mm=fruit_mm, align=align)
    plan = Plan(
        model_files(models or (), weights),
        settings,
        topic,
        bootstrap,
        port,
        verbose,
        trees_topic,
        shared=True,
    )
    with own_atlas(atlas, orchard_name, orchard_map, varieties) as store:
        before = ledger.last_entry(store)
        with running_pipeline(store, plan) as pipeline, suppress(KeyboardInterrupt):
            warn(f"Waiting for photos: ripemap send PHOTOS --bootstrap {pipeline.topic.bootstrap}")
            end = pipeline.topic.end_offsets()
            with progress_bars() as bars:
                bar = bars.add_task("Received", total=None)
                while not (drain and pipeline.has_reached(end)):
                    pipeline.tick()
                    bars.update(bar, completed=ledger.last_entry(store) - before)
        report_run(store, before, None, as_json)
