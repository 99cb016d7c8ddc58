"""Commands that read an atlas."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table
from ripemap_schemas.errors import RipemapError


def status(atlas: opt.Atlas, as_json: opt.Json = False) -> None:
    """Show what an atlas holds, and which photos it rejected."""
    from ripemap.summary import contents_lines, receipt_line, reject_lines
    from ripemap_atlas.store.overview import overview
    from ripemap_schemas.evidence import Receipt

    with atlas.open() as store:
        held = overview(store)
        if as_json:
            say_json(held)
            return
        say(receipt_line(Receipt(**held)), *contents_lines(store))
    if held["flights"]:
        say_table(list(held["flights"][0]), (list(flight.values()) for flight in held["flights"]))
    if held["rejects"]:
        say(*reject_lines([(reject["name"], reject["reason"]) for reject in held["rejects"]]))


def serve(
    atlas: opt.Atlas,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8470,
    host: Annotated[
        str, Option(help="Any but loopback needs a token, which is made if not set.")
    ] = "127.0.0.1",
    basemap: Annotated[
        str | None, Option(help="A tile URL with {z}, {x} and {y}, to draw under the trees.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Serve the dashboard and its API until Ctrl-C."""
    from ripemap_atlas.store.base import NoAtlasError
    from ripemap_dashboard.server import serving

    with suppress(NoAtlasError):
        atlas.open().close()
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
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the file if it exists.")
    ] = False,
) -> None:
    """Write the atlas's results for a GIS, a spreadsheet or another program."""
    from ripemap_atlas import exports

    with atlas.open() as store:
        if out.exists() and atlas.file and out.samefile(atlas.file):
            raise RipemapError(f"{out}: is the atlas itself")
        if out.exists() and not overwrite:
            raise RipemapError(f"{out}: exists already; add --overwrite to replace it")
        exports.export(store, out, layer)
    say(f"Wrote {out}.")
