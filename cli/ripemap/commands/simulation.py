"""The commands that fly simulated drones: `simulate` and `demo`."""

import os
import sys
import threading
import webbrowser
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import ValidationError
from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.commands.harvest import picklist
from ripemap.commands.simulation_options import (
    DEFAULT,
    SimulatedCamera,
    SimulatedDay,
    SimulatedFlight,
    SimulatedOrchard,
    SimulatedSite,
    TagErrors,
)
from ripemap.output import ProgressBars, say, say_json, warn
from ripemap.summary import say_run
from ripemap_app.runtime.java import find_java
from ripemap_common.errors import RipemapError, first_problem
from ripemap_common.words import counted
from ripemap_simulator.scenario import Scenario

Seed = Annotated[int, Option(min=0, help="The same seed gives the same orchard and photos.")]


def simulate(
    *,
    out: Annotated[Path, Argument(help="A new folder for the photos, map and truth.")],
    seed: Seed = DEFAULT.seed,
    orchard: SimulatedOrchard,
    site: SimulatedSite,
    day: SimulatedDay,
    flight: SimulatedFlight,
    camera: SimulatedCamera,
    tag_errors: TagErrors,
    as_json: opt.Json = False,
) -> None:
    """Write a simulated flight: its photos, map and truth."""
    from ripemap_app.simulating import simulate_flight

    groups = orchard, site, day, flight, camera
    named = {k: v for group in groups for k, v in asdict(group).items() if v is not None}
    try:
        scenario = Scenario(seed=seed, errors=tag_errors.errors(), **named)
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
