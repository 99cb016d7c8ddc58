"""Commands that fly a simulated swarm."""

import os
import shutil
import sys
import threading
import webbrowser
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import ValidationError
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import counted, progress_bars, say, say_json, warn
from ripemap_app.runtime.java import find_java
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError, first_problem
from ripemap_simulator.scenario import ORDINARY_ERRORS, Errors, Scenario

USUAL = Scenario()
DEMO_MARK = ".made-by-ripemap-demo"
Seed = Annotated[int, Option(min=0, help="The same seed gives the same orchard and photos.")]


def simulate(
    out: Annotated[Path, typer.Argument(help="A new folder for the photos, map and truth.")],
    seed: Seed = USUAL.seed,
    rows: int = USUAL.rows,
    trees: Annotated[int, Option(help="In each row.")] = USUAL.trees_per_row,
    row_spacing: Annotated[float, Option(help="Metres.")] = USUAL.row_spacing_m,
    tree_spacing: Annotated[float, Option(help="Metres.")] = USUAL.tree_spacing_m,
    gaps: Annotated[float, Option(help="The share of trees that are missing.")] = USUAL.gap_share,
    slope: Annotated[float, Option(help="Rise over run, along the rows.")] = USUAL.slope,
    lon: float = USUAL.lon,
    lat: float = USUAL.lat,
    drones: int = USUAL.drones,
    view: Annotated[
        Literal["oblique", "down"], Option(help="At 45 degrees, or straight down.")
    ] = USUAL.view,
    height: Annotated[float, Option(help="Of the flight, in metres.")] = USUAL.height_m,
    overlap: Annotated[float, Option(help="Of photos along a line.")] = USUAL.overlap,
    width: Annotated[int, Option(help="Of the photos, in pixels.")] = USUAL.width_px,
    blur: Annotated[float, Option(help="Its standard deviation, in pixels.")] = USUAL.blur_px,
    ordinary: Annotated[
        bool, Option("--ordinary", help="Tags as wrong as those of a drone without RTK.")
    ] = False,
    gps_offset: Annotated[float | None, Option(help="Metres.")] = None,
    gps_drift: Annotated[float | None, Option(help="Metres.")] = None,
    yaw_error: Annotated[float | None, Option(help="Degrees.")] = None,
    height_error: Annotated[float | None, Option(help="Metres.")] = None,
    textures: Annotated[
        Path | None, Option(help="YOLO data sets to cut leaves and fruit from.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Write a simulated flight: its JPEGs, orchard.geojson and the truth."""
    from ripemap_simulator.flight import MAP_FILE, Flight
    from ripemap_vision.training.data_sets.yolo import read_textures

    given = {
        "gps_offset_m": gps_offset,
        "gps_drift_m": gps_drift,
        "yaw_deg": yaw_error,
        "height_m": height_error,
    }
    errors = (ORDINARY_ERRORS if ordinary else USUAL.errors).model_dump()
    try:
        scenario = Scenario(
            seed=seed,
            rows=rows,
            trees_per_row=trees,
            row_spacing_m=row_spacing,
            tree_spacing_m=tree_spacing,
            gap_share=gaps,
            slope=slope,
            lon=lon,
            lat=lat,
            drones=drones,
            view=view,
            height_m=height,
            overlap=overlap,
            width_px=width,
            blur_px=blur,
            errors=Errors(
                **errors | {name: size for name, size in given.items() if size is not None}
            ),
            textures=textures,
        )
    except ValidationError as error:
        raise RipemapError(first_problem(error)) from error
    flight = Flight(scenario, out, read_textures(textures) if textures else ())
    with progress_bars() as bars:
        written = len(list(bars.track(flight.photos(), len(flight), description="Drawn")))
    if as_json:
        say_json({"photos": written, "orchard": str(out / MAP_FILE)})
    else:
        say(
            f"Wrote {counted(written, 'photo')}. Next: ripemap run {out} --orchard "
            f"{out / MAP_FILE} --atlas sim.gpkg"
        )


def demo(
    out: Annotated[Path, Option(help="Its folder. An earlier demo there is replaced.")] = Path(
        "demo"
    ),
    seed: Seed = USUAL.seed,
    serve: Annotated[bool, Option(help="Show it on the dashboard, until Ctrl-C.")] = True,
    port: Annotated[
        int, Option(min=0, max=65535, help="The dashboard's; by default a free one.")
    ] = 0,
    device: opt.Device = "auto",
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Fly a simulated swarm through the real pipeline, live on the dashboard."""
    find_java()
    from ripemap.commands.harvest import picklist
    from ripemap.summary import report_run
    from ripemap_app.atlas_setup import prepare_atlas
    from ripemap_app.importing import fly
    from ripemap_app.models import model_files
    from ripemap_app.pipeline.supervisor import PipelineConfig
    from ripemap_dashboard.server import serving
    from ripemap_producers.outgoing import EnvelopeBuilder
    from ripemap_producers.source_files import SourceFile
    from ripemap_simulator.flight import MAP_FILE, Flight
    from ripemap_streaming.examining import ExaminerOptions

    plan = PipelineConfig(model_files((), weights), ExaminerOptions(), verbose=verbose).on(
        device, weights
    )
    atlas, flown = out / "demo.gpkg", out / "flight"
    _clear_demo(out, atlas, flown)
    flight = Flight(Scenario(seed=seed), flown)
    warn(f"Flying {USUAL.drones} simulated drones over a simulated orchard.")
    with serving(Address(atlas), port=port) if serve else nullcontext() as link:
        with prepare_atlas(Address(atlas), None, flown / MAP_FILE, None) as store:
            if link:
                warn(f"Watch it at {link}")
                _open_in_browser(link)
            shots = (EnvelopeBuilder().outgoing_photo(SourceFile(path)) for path in flight.photos())
            fly(store, plan, shots, len(flight))
            report_run(store, 0, None, as_json)
        if not as_json:
            say("")
            picklist(Address(atlas))
        if link:
            warn(f"The dashboard stays at {link} until Ctrl-C.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


def _open_in_browser(link: str) -> None:
    # Without a display, Python would start a text browser in this terminal.
    if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _clear_demo(folder: Path, atlas: Path, flight: Path) -> None:
    from ripemap_app.runtime.workspace import held, workspace_beside

    if not (folder / DEMO_MARK).exists() and (atlas.exists() or flight.exists()):
        raise RipemapError(
            f"{folder}: holds files that the demo did not make; choose another --out"
        )
    with held(workspace_beside(atlas), atlas):
        (folder / DEMO_MARK).touch()
        shutil.rmtree(flight, ignore_errors=True)
        for suffix in ("", "-wal", "-shm"):
            atlas.with_name(atlas.name + suffix).unlink(missing_ok=True)
