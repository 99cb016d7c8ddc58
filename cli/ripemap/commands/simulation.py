"""The commands that fly simulated drones: `simulate` and `demo`."""

import os
import sys
import threading
import webbrowser
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ValidationError
from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.commands.harvest import picklist
from ripemap.output import ProgressBars, say, say_json, warn
from ripemap.summary import say_run
from ripemap_app.runtime.java import find_java
from ripemap_common.errors import RipemapError, first_problem
from ripemap_common.words import counted
from ripemap_simulator.scenario import ORDINARY_ERRORS, Errors, Scenario

DEFAULT = Scenario()
Seed = Annotated[int, Option(min=0, help="The same seed gives the same orchard and photos.")]


@dataclass(frozen=True)
class SimulatedOrchard:
    heading = "The orchard"
    rows: Annotated[int, Option(help="How many rows.")] = DEFAULT.rows
    trees: Annotated[int, Option(help="How many trees in each row.")] = DEFAULT.trees_per_row
    row_spacing: Annotated[float, Option(help="Metres between rows.")] = DEFAULT.row_spacing_m
    tree_spacing: Annotated[float, Option(help="Metres along a row.")] = DEFAULT.tree_spacing_m
    gaps: Annotated[float, Option(help="The share of trees that are missing.")] = DEFAULT.gap_share
    slope: Annotated[float, Option(help="Rise over run, along the rows.")] = DEFAULT.slope
    lon: Annotated[float, Option(help="Its longitude.")] = DEFAULT.lon
    lat: Annotated[float, Option(help="Its latitude.")] = DEFAULT.lat
    textures: Annotated[
        Path | None, Option(help="YOLO data sets to cut leaves and fruit from.")
    ] = None


@dataclass(frozen=True)
class SimulatedFlight:
    heading = "The flight"
    drones: Annotated[int, Option(help="How many drones.")] = DEFAULT.drones
    view: Annotated[
        Literal["oblique", "down"], Option(help="Look at 45 degrees, or straight down.")
    ] = DEFAULT.view
    height: Annotated[float, Option(help="Metres above the ground.")] = DEFAULT.height_m
    overlap: Annotated[float, Option(help="The overlap of photos along a line.")] = DEFAULT.overlap
    width: Annotated[int, Option(help="The photos' width in pixels.")] = DEFAULT.width_px
    blur: Annotated[float, Option(help="The blur's standard deviation in pixels.")] = (
        DEFAULT.blur_px
    )


@dataclass(frozen=True)
class TagErrors:
    heading = "Errors in the photos' tags"
    ordinary: Annotated[
        bool, Option("--ordinary", help="Make the tags as wrong as those of a drone without RTK.")
    ] = False
    gps_offset: Annotated[float | None, Option(help="A steady error of position, in metres.")] = (
        None
    )
    gps_drift: Annotated[float | None, Option(help="Its drift in flight, in metres.")] = None
    yaw_error: Annotated[float | None, Option(help="The error of yaw, in degrees.")] = None
    height_error: Annotated[float | None, Option(help="The error of height, in metres.")] = None

    def errors(self) -> Errors:
        """Give the ordinary or the default errors, overruled by each one that is named."""
        named = {
            "gps_offset_m": self.gps_offset,
            "gps_drift_m": self.gps_drift,
            "yaw_deg": self.yaw_error,
            "height_m": self.height_error,
        }
        sizes = (ORDINARY_ERRORS if self.ordinary else DEFAULT.errors).model_dump()
        return Errors(**sizes | {name: size for name, size in named.items() if size is not None})


def simulate(
    *,
    out: Annotated[Path, Argument(help="A new folder for the photos, map and truth.")],
    seed: Seed = DEFAULT.seed,
    orchard: SimulatedOrchard,
    flight: SimulatedFlight,
    tag_errors: TagErrors,
    as_json: opt.Json = False,
) -> None:
    """Write a simulated flight: its photos, map and truth."""
    from ripemap_app.simulating import simulate_flight

    try:
        scenario = Scenario(
            seed=seed,
            rows=orchard.rows,
            trees_per_row=orchard.trees,
            row_spacing_m=orchard.row_spacing,
            tree_spacing_m=orchard.tree_spacing,
            gap_share=orchard.gaps,
            slope=orchard.slope,
            lon=orchard.lon,
            lat=orchard.lat,
            drones=flight.drones,
            view=flight.view,
            height_m=flight.height,
            overlap=flight.overlap,
            width_px=flight.width,
            blur_px=flight.blur,
            errors=tag_errors.errors(),
            textures=orchard.textures,
        )
    except ValidationError as error:
        raise RipemapError(first_problem(error)) from error
    photo_count, map_file = simulate_flight(scenario, out, ProgressBars())
    if as_json:
        say_json({"photos": photo_count, "orchard": str(map_file)})
    else:
        say(
            f"Wrote {counted(photo_count, 'photo')}. Next: ripemap run {out} --orchard "
            f"{map_file} --atlas sim.gpkg"
        )


def demo(
    out: Annotated[Path, Option(help="Its folder. An earlier demo there is replaced.")] = Path(
        "demo"
    ),
    seed: Seed = DEFAULT.seed,
    serve: Annotated[bool, Option(help="Show it on the dashboard, until Ctrl-C.")] = True,
    port: Annotated[
        int, Option(min=0, max=65535, help="The dashboard's port; by default a free one.")
    ] = 0,
    device: opt.Device = "auto",
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Try Ripemap on a simulated orchard, live in your browser.

    Simulated drones send their photos through the real pipeline.
    """
    find_java()
    from ripemap_app.demo import Demo
    from ripemap_app.pipeline.config import PipelineConfig
    from ripemap_dashboard.server import serving

    prepared = Demo(out, seed, PipelineConfig(weights=weights, device=device, verbose=verbose))
    with serving(prepared.address, port=port) if serve else nullcontext() as link:
        say_run(prepared.run(lambda: _open_dashboard(link), ProgressBars()), as_json)
        if not as_json:
            say("")
            picklist(prepared.address)
        if link:
            warn(f"The dashboard stays at {link} until Ctrl-C.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()


def _open_dashboard(link: str | None) -> None:
    if not link:
        return
    warn(f"Watch it at {link}")
    # Without a display, Python would start a text browser in this terminal.
    if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ):
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
