"""Commands that show, copy and prune an atlas."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table, warn
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError

Overwrite = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]


def status(atlas: opt.Atlas, as_json: opt.Json = False) -> None:
    """Show what an atlas holds, and which photos it rejected."""
    from ripemap.summary import contents_lines, receipt_line, reject_lines
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.store.overview import overview
    from ripemap_schemas.examined import Receipt

    with open_atlas(atlas) as store:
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
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.store.base import NoAtlasError
    from ripemap_dashboard.server import serving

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
    """Write the atlas's results for a GIS, a spreadsheet or another program."""
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.export import layer_files

    with open_atlas(atlas) as store:
        _check_free(out, atlas, overwrite)
        layer_files.export(store, out, layer)
    say(f"Wrote {out}.")


def backup(
    atlas: opt.Atlas,
    out: Annotated[Path, Argument(help="A new .gpkg file.")],
    overwrite: Overwrite = False,
) -> None:
    """Copy the whole atlas to one file, which every command opens. A stream may be running."""
    from ripemap_atlas.derive.opening import open_for_backup
    from ripemap_atlas.store.backup import back_up

    _check_free(out, atlas, overwrite)
    with open_for_backup(atlas) as store:
        back_up(store, out)
    say(f"Wrote {out}.")


def _check_free(out: Path, atlas: Address, overwrite: bool) -> None:
    if not out.parent.is_dir():
        raise RipemapError(f"{out.parent}: no such folder")
    if out.exists() and atlas.file and atlas.file.exists() and out.samefile(atlas.file):
        raise RipemapError(f"{out}: is the atlas itself")
    if out.exists() and not overwrite:
        raise RipemapError(f"{out}: exists already; add --overwrite to replace it")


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
    """Take photos, a model's results or an orchard out of the atlas, and update every answer."""
    from ripemap.summary import contents_lines
    from ripemap_app.atlas_setup import open_for_writing
    from ripemap_atlas.derive import removing
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.derive.scheduler import Deriver, writer_of
    from ripemap_atlas.store.alignments import is_aligned

    chosen = removing.Selection(model, photo, flight, survey, orchard_name)
    if not any(chosen) or "" in chosen:
        raise RipemapError(
            "name what to remove: --flight, --survey, --photo, --model or --orchard-name"
        )
    # Opening it to write would create an atlas that is not there.
    open_atlas(atlas).close()
    with open_for_writing(atlas) as store:
        plan = removing.plan_removal(store, chosen)
        warn(f"This removes {plan.description}. It cannot be undone.")
        if not (yes or _is_agreed()):
            raise RipemapError("nothing was removed; answer yes, or give --yes")
        for orchard in plan.orchards:
            store.claim(writer_of(orchard), wait=True)
        # What was stored with --no-align stays that way.
        derivers = {name: Deriver(store, is_aligned(store, name)) for name in plan.orchards}
        removing.remove(store, chosen, plan)
        for orchard, deriver in derivers.items():
            deriver.finish_orchard(orchard)
        say("Removed.", *contents_lines(store))


def _is_agreed() -> bool:
    try:
        return typer.confirm("Remove it?", err=True)
    except typer.Abort:
        warn("")
        return False
