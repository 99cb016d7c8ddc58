"""Commands for the embedded broker and its drones' accounts."""

import re
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.output import say, say_json
from ripemap_common.errors import RipemapError
from ripemap_schemas.envelope import DEFAULT_TOPIC

if TYPE_CHECKING:
    from ripemap_producers.topic import Topic

Data = Annotated[Path, Option(help="The folder of the broker's data.")]
DroneName = Annotated[str, Argument(help="Letters, digits, dots, dashes and underscores.")]
USUAL_DATA = Path("ripemap-broker")


def broker(
    data: Data = USUAL_DATA,
    port: opt.Port = None,
    topic: Annotated[str, Option(help="The Kafka topic of the photos.")] = DEFAULT_TOPIC,
    host: Annotated[
        str | None,
        Option(help="Also listen for drones at this address, with TLS and passwords."),
    ] = None,
    drone_port: Annotated[int, Option(min=1, max=65535, help="The port at --host.")] = 9094,
    as_json: opt.Json = False,
) -> None:
    """Run Kafka on this machine until Ctrl-C."""
    from ripemap_app.runtime.broker import Broker
    from ripemap_app.runtime.drone_listener import (
        DRONES_FILE,
        LOCAL_FILE,
        DroneListener,
        write_secret,
    )
    from ripemap_app.runtime.java import find_java
    from ripemap_app.runtime.workspace import held
    from ripemap_producers.topic import Topic

    find_java()
    gate = DroneListener(host, drone_port) if host else None
    with held(data, data) as folder, Broker(folder, port, gate) as own, suppress(KeyboardInterrupt):
        own.wait_until_ready()
        Topic(own.kafka, topic).close()
        write_secret(folder / LOCAL_FILE, own.kafka.model_copy(update={"topic": topic}).as_toml())
        if gate:
            write_secret(folder / DRONES_FILE, gate.drone_settings(folder, topic).as_toml())
        if as_json:
            drones = {"drones": gate.address} if gate else {}
            say_json({"bootstrap": own.kafka.bootstrap, "topic": topic, **drones})
        else:
            say(f"Kafka is ready: use --bootstrap {own.kafka.bootstrap}. Ctrl-C stops it.")
            if gate:
                say(f"Drones reach it at {gate.address}: ripemap add-drone NAME --data {data}")
        while True:
            own.check()
            time.sleep(0.5)


def add_drone(
    name: DroneName,
    data: Data = USUAL_DATA,
    out: Annotated[Path | None, Option(help="The settings file; by default NAME.toml.")] = None,
) -> None:
    """Give a drone a password on the running broker, and write its settings file."""
    from pydantic import SecretStr

    from ripemap_app.runtime.drone_listener import DRONES_FILE, write_secret
    from ripemap_producers.drone_accounts import add_account
    from ripemap_schemas.kafka_settings import read_kafka_settings

    out = out or Path(f"{name}.toml")
    if out.exists() or not out.parent.is_dir():
        raise RipemapError(f"{out}: must be a new file in a folder that exists; choose with --out")
    with closing(_topic_of(data, name)) as topic:
        account = {"drone": name, "username": name, "password": SecretStr(add_account(topic, name))}
    write_secret(out, read_kafka_settings(data / DRONES_FILE).model_copy(update=account).as_toml())
    say(f"Wrote {out}. On the drone: ripemap send FOLDER --watch --kafka {out.name}")


def remove_drone(name: DroneName, data: Data = USUAL_DATA) -> None:
    """Take a drone's password and rights off the running broker."""
    from ripemap_producers.drone_accounts import remove_account

    with closing(_topic_of(data, name)) as topic:
        remove_account(topic, name)
    say(f"{name} can send no more.")


def _topic_of(data: Path, drone: str) -> "Topic":
    from ripemap_app.runtime.drone_listener import DRONES_FILE, LOCAL_FILE
    from ripemap_producers.topic import Topic
    from ripemap_schemas.kafka_settings import read_kafka_settings

    # ANONYMOUS is who the broker takes this machine's own commands to be.
    if not re.fullmatch(r"\w[\w.-]{0,99}", drone, re.ASCII) or drone == "ANONYMOUS":
        raise RipemapError(f"{drone}: name a drone with letters, digits, dots and dashes")
    if not (data / DRONES_FILE).exists():
        raise RipemapError(f"{data}: first start `ripemap broker --host ADDRESS --data {data}`")
    local = read_kafka_settings(data / LOCAL_FILE)
    return Topic(local, local.topic)


def fetch(weights: opt.Weights = None) -> None:
    """Fetch Kafka and the built-in models now, so that later commands need no internet."""
    from ripemap_app.models import float_inception, model_files
    from ripemap_app.runtime.jars import jar_paths

    for path in (
        jar_paths("broker")[0].parent,
        jar_paths("spark")[0].parent,
        *model_files((), weights),
        float_inception(weights),
    ):
        say(path)
