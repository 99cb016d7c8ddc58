"""The `ripemap` command."""

import os
import signal
import sys
import warnings

import typer

from ripemap.commands import (
    atlas,
    harvest,
    kafka,
    mapping,
    model,
    photos,
    pictures,
    planning,
    sending,
    simulation,
    streams,
    training,
)
from ripemap.output import warn
from ripemap_common.errors import RipemapError

app = typer.Typer(
    help="Which trees are ready to pick, while the drones are still flying.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    simulation.demo,
    streams.run,
    harvest.picklist,
    harvest.calibrate,
    harvest.varieties,
    atlas.serve,
    atlas.status,
    atlas.export,
    atlas.backup,
    atlas.remove,
    planning.plan,
    mapping.rows,
    mapping.align,
    mapping.match,
    photos.inspect,
    photos.locate,
    pictures.label,
    pictures.detect,
    training.sort_by_rating,
    model.model,
    simulation.simulate,
    kafka.broker,
    kafka.add_drone,
    kafka.remove_drone,
    sending.send,
    streams.stream,
    mapping.add_orchard,
    kafka.fetch,
):
    app.command()(command)
app.command("map")(mapping.map_)
app.add_typer(training.app, name="train")


def main() -> None:
    # A service manager's stop is as clean as Ctrl-C, which a shell may have told us to ignore.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.showwarning = lambda message, *_, **__: warn(message)
    try:
        app()
    except RipemapError as error:
        warn(f"ripemap: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        warn(f"ripemap: this needs {error.name}, which a drone's install leaves out")
        sys.exit(1)
    except OSError as error:
        warn(
            f"ripemap: {error.filename}: {error.strerror}"
            if error.filename
            else f"ripemap: {error}"
        )
        sys.exit(1)
