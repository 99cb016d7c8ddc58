"""The `ripemap` command: its table of subcommands, and how it ends on an error."""

import os
import signal
import sys
from collections.abc import Callable

import typer

from ripemap.commands import (
    atlas,
    harvest,
    kafka,
    mapping,
    models,
    photos,
    pictures,
    planning,
    sending,
    simulation,
    streams,
    training,
)
from ripemap.grouping import CommandsUnderHeadings, add_command
from ripemap.output import show_notices, warn
from ripemap_common.errors import RipemapError

FOR_MODELS = "For those who train and test models"
COMMANDS: dict[str, list[Callable[..., None]]] = {
    "For growers": [
        simulation.demo,
        planning.plan,
        streams.run,
        atlas.serve,
        harvest.picklist,
        harvest.calibrate,
        harvest.varieties,
        atlas.status,
        atlas.export,
        atlas.backup,
        atlas.remove,
    ],
    "For those who prepare maps and check flights": [
        photos.inspect,
        mapping.map_,
        mapping.rows,
        mapping.align,
        mapping.match,
        photos.locate,
    ],
    "For those who run a live fleet": [
        sending.send,
        streams.stream,
        kafka.broker,
        kafka.add_drone,
        kafka.remove_drone,
        mapping.add_orchard,
        kafka.fetch,
    ],
    FOR_MODELS: [
        pictures.detect,
        pictures.label,
        simulation.simulate,
        training.sort_by_rating,
        models.model,
    ],
}

app = typer.Typer(
    cls=CommandsUnderHeadings,
    help="Ripemap tells which trees are ready to pick, while the drones are still flying.",
    epilog="Start with `ripemap demo`. `ripemap COMMAND --help` shows a command's options.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for heading, commands in COMMANDS.items():
    for command in commands:
        add_command(app, command, heading)
app.add_typer(training.app, name="train", rich_help_panel=FOR_MODELS)


def main() -> None:
    """Run the command line. An error that the user can put right ends it with one message."""
    # A service manager's stop is as clean as Ctrl-C, which a shell may have told us to ignore.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    show_notices()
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
