"""The commands that show an atlas, copy it, and take things out of it."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table, warn
from ripemap.summary import atlas_lines, receipt_line, reject_lines
from ripemap_common.errors import RipemapError
from ripemap_schemas.examined import Receipt

Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]


def status(atlas: opt.Atlas, as_json: opt.Json = False) -> None:
    """Show what an atlas holds, and which photos it rejected."""
    from ripemap_app.summaries import read_summary

    summary = read_summary(atlas, with_advice=not as_json)
    figures = summary.overview
    if as_json:
        say_json(figures)
        return
    say(receipt_line(Receipt(**figures)), *atlas_lines(summary))
    if flights := figures["flights"]:
        say_table(list(flights[0]), (list(flight.values()) for flight in flights))
    if rejects := figures["rejects"]:
        say(*reject_lines([(reject["name"], reject["reason"]) for reject in rejects]))


def serve(
    atlas: opt.Atlas,
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8470,
    host: Annotated[
        str, Option(help="The address. Any but loopback needs a token, which is made if not set.")
    ] = "127.0.0.1",
    basemap: Annotated[
        str | None, Option(help="A tile URL with {z}, {x} and {y}, to draw under the trees.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Show the results on a map in your browser.

    It serves the dashboard and its API until Ctrl-C.
    """
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.store.base import NoAtlasError
    from ripemap_dashboard.server import serving

    # An atlas that cannot be read is refused now. One that is missing may yet be made.
    with suppress(NoAtlasError):
        open_atlas(atlas).close()
    # From the environment only, as an option would show in the list of processes.
    token = os.environ.get("RIPEMAP_TOKEN") or None
    with serving(atlas, host, port, token, basemap) as link, suppress(KeyboardInterrupt):
        if as_json:
            say_json({"url": link})
        else:
            say(f"The dashboard is at {link}", "Ctrl-C stops it.")
        threading.Event().wait()


def export(
    atlas: opt.Atlas,
    out: Annotated[Path, Argument(help="A .gpkg, .geojson, .kml, .parquet, .csv or .xlsx file.")],
    layer: Annotated[str | None, Option(help="By default trees or, in a .gpkg, all.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the results for a GIS or a spreadsheet."""
    from ripemap_app.exporting import export_atlas

    export_atlas(atlas, out, layer, overwrite)
    say(f"Wrote {out}.")


def backup(
    atlas: opt.Atlas,
    out: Annotated[Path, Argument(help="A new .gpkg file.")],
    overwrite: Overwrite = False,
) -> None:
    """Copy the whole atlas to one file.

    Every command opens the copy. A stream may be running meanwhile.
    """
    from ripemap_app.exporting import back_up_atlas

    back_up_atlas(atlas, out, overwrite)
    say(f"Wrote {out}.")


def remove(
    atlas: opt.Atlas,
    flight: Annotated[str | None, Option(help="A flight, as `ripemap status` names it.")] = None,
    survey: Annotated[str | None, Option(help="A survey, with its picked marks.")] = None,
    photo: Annotated[str | None, Option(help="A photo's file, name or photo_id.")] = None,
    model: Annotated[str | None, Option(help="What a model found. The photos stay.")] = None,
    orchard_name: Annotated[
        str | None, Option(help="Alone, a whole orchard. Otherwise, the one to remove from.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Take out photos, a model's results or a whole orchard.

    Every answer is then brought up to date.
    """
    from ripemap_app.removing import remove_evidence
    from ripemap_atlas.derive.removing import Selection

    def confirm(description: str) -> bool:
        warn(f"This removes {description}. It cannot be undone.")
        return yes or _is_agreed()

    left = remove_evidence(atlas, Selection(model, photo, flight, survey, orchard_name), confirm)
    if left is None:
        raise RipemapError("nothing was removed; answer yes, or give --yes")
    say("Removed.", *atlas_lines(left))


def _is_agreed() -> bool:
    try:
        return typer.confirm("Remove it?", err=True)
    except typer.Abort:
        warn("")
        return False
