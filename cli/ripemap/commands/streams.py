"""Commands that stream photos into an atlas."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ripemap.commands import options as opt
from ripemap.output import progress_bars, warn
from ripemap_schemas.envelope import DEFAULT_ORCHARD, DEFAULT_TOPIC
from ripemap_schemas.errors import RipemapError

if TYPE_CHECKING:
    from ripemap_atlas.store.geopackage import GeoPackage

BUILT_IN_MODELS = ["inception-v3"]
BATCHES_SENT_AHEAD = 3
INTERRUPTED = 130


@contextmanager
def _own_atlas(
    path: Path, orchard_map: Path | None, orchard_name: str | None
) -> Iterator[tuple["GeoPackage", Path]]:
    """The atlas, with the map in it, and its workspace, both for this process alone."""
    from ripemap.workspace import held, workspace_of
    from ripemap_atlas.orchard_file import read_orchard_map
    from ripemap_atlas.store.geopackage import GeoPackage, check_name
    from ripemap_atlas.store.maps import save_map

    check_name(path)
    trees = read_orchard_map(orchard_map) if orchard_map else None
    with held(workspace_of(path), path) as workspace, GeoPackage(path, write=True) as atlas:
        if trees is not None:
            save_map(atlas, orchard_name or DEFAULT_ORCHARD, trees)
        yield atlas, workspace


def run(
    photos: opt.Photos,
    atlas: opt.Atlas,
    orchard_map: opt.OrchardMap = None,
    models: opt.Models = None,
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
    from ripemap.java import find_java

    find_java()
    from ripemap.models import model_files
    from ripemap.pipeline import Plan, running_pipeline
    from ripemap.sending import Sender
    from ripemap.summary import report_run
    from ripemap_atlas.store import ledger
    from ripemap_atlas.store.overview import atlas_id
    from ripemap_producers.folder import list_photos, replay
    from ripemap_producers.topic import RUN_TOPIC_PREFIX
    from ripemap_streaming.examining import Settings

    run_id = secrets.token_hex(8)
    envelope = opt.envelope_of(
        height, yaw, pitch, focal, orchard=orchard_name, flight=flight, survey=survey, run=run_id
    )
    files = list_photos(photos)
    paths = model_files(models or BUILT_IN_MODELS, weights)
    with _own_atlas(atlas, orchard_map, orchard_name) as (store, workspace):
        before = ledger.last_entry(store)
        # A shared topic would bring in photos that were meant for another atlas.
        topic = topic or RUN_TOPIC_PREFIX + atlas_id(store)
        plan = Plan(paths, Settings(), topic, bootstrap, verbose=verbose, private=True)
        try:
            with running_pipeline(store, workspace, plan) as pipeline, progress_bars() as bars:
                sent_bar, stored_bar = (
                    bars.add_task(t, total=len(files)) for t in ("Sent", "Stored")
                )
                sender = Sender(replay(files, envelope, drone, speed), pipeline.topic)
                end = None
                while end is None or not pipeline.has_reached(end):
                    done = ledger.receipt(store, before, run_id).sent
                    sender.allow(done + BATCHES_SENT_AHEAD * pipeline.batch_photos)
                    bars.update(sent_bar, completed=sender.sent)
                    bars.update(stored_bar, completed=done)
                    pipeline.tick()
                    if end is None and sender.is_done():
                        end = pipeline.topic.end_offsets()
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
    models: opt.Models = None,
    drain: Annotated[
        bool, typer.Option("--drain", help="End once what waits now is stored.")
    ] = False,
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Store photos from Kafka in an atlas as they arrive, until Ctrl-C."""
    from ripemap.java import find_java

    find_java()
    from ripemap.models import model_files
    from ripemap.pipeline import Plan, running_pipeline
    from ripemap.summary import report_run
    from ripemap_atlas.store import ledger
    from ripemap_streaming.examining import Settings

    plan = Plan(
        model_files(models or BUILT_IN_MODELS, weights), Settings(), topic, bootstrap, port, verbose
    )
    with _own_atlas(atlas, orchard_map, orchard_name) as (store, workspace):
        before = ledger.last_entry(store)
        with running_pipeline(store, workspace, plan) as pipeline, suppress(KeyboardInterrupt):
            warn(f"Waiting for photos: ripemap send PHOTOS --bootstrap {pipeline.topic.bootstrap}")
            end = pipeline.topic.end_offsets()
            with progress_bars() as bars:
                bar = bars.add_task("Received", total=None)
                while not (drain and pipeline.has_reached(end)):
                    pipeline.tick()
                    bars.update(bar, completed=ledger.last_entry(store) - before)
        report_run(store, before, None, as_json)
