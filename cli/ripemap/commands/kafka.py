"""The commands that set up a fleet's server: the broker, its drones' accounts and the cache."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ripemap.commands import option_groups as groups
from ripemap.commands import options as opt
from ripemap.output import ProgressBars, say, say_json
from ripemap_schemas.envelope import DEFAULT_TOPIC

Data = Annotated[Path, Option(help="The folder of the broker's data.")]
DroneName = Annotated[str, Argument(help="Letters, digits, dots, dashes and underscores.")]
DEFAULT_DATA = Path("ripemap-broker")
KAFKA, FOR_DRONES = groups.Kafka.heading, "For drones on a network"


def broker(
    data: Data = DEFAULT_DATA,
    port: groups.BrokerPort = None,
    topic: Annotated[
        str, Option(help="The topic of the photos.", rich_help_panel=KAFKA)
    ] = DEFAULT_TOPIC,
    host: Annotated[
        str | None,
        Option(
            help="Also listen at this address, with TLS and passwords.", rich_help_panel=FOR_DRONES
        ),
    ] = None,
    drone_port: Annotated[
        int, Option(min=1, max=65535, help="The port at --host.", rich_help_panel=FOR_DRONES)
    ] = 9094,
    as_json: opt.Json = False,
) -> None:
    """Run Kafka on this machine until Ctrl-C."""
    from ripemap_app.fleet_broker import run_broker
    from ripemap_app.runtime.drone_listener import DroneListener

    listener = DroneListener(host, drone_port) if host else None

    def say_ready(bootstrap: str) -> None:
        if as_json:
            drones = {"drones": listener.address} if listener else {}
            say_json({"bootstrap": bootstrap, "topic": topic, **drones})
            return
        say(f"Kafka is ready: use --bootstrap {bootstrap}. Ctrl-C stops it.")
        if listener:
            say(f"Drones reach it at {listener.address}: ripemap add-drone NAME --data {data}")

    run_broker(data, port, topic, listener, say_ready, ProgressBars())


def add_drone(
    name: DroneName,
    data: Data = DEFAULT_DATA,
    out: Annotated[Path | None, Option(help="The settings file; by default NAME.toml.")] = None,
) -> None:
    """Give a drone a password on the running broker.

    It is written to a settings file, for `ripemap send --kafka` on that drone.
    """
    from ripemap_app import fleet_broker

    out = out or Path(f"{name}.toml")
    fleet_broker.add_drone(data, name, out)
    say(f"Wrote {out}. On the drone: ripemap send FOLDER --watch --kafka {out.name}")


def remove_drone(name: DroneName, data: Data = DEFAULT_DATA) -> None:
    """Take a drone's password and rights off the running broker."""
    from ripemap_app import fleet_broker

    fleet_broker.remove_drone(data, name)
    say(f"{name} can send no more.")


def fetch(weights: opt.Weights = None) -> None:
    """Fetch Kafka and the built-in models now, to work offline."""
    from ripemap_app.fetching import fetch_everything

    say(*fetch_everything(weights, ProgressBars()))
