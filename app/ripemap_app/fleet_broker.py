"""Run the embedded broker on its own for a fleet, and manage its drones' accounts."""

import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pydantic import SecretStr

from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.broker import Broker
from ripemap_app.runtime.drone_listener import DroneListener, write_secret
from ripemap_app.runtime.java import find_java
from ripemap_app.runtime.workspace import locked_folder
from ripemap_common.errors import RipemapError
from ripemap_producers.drone_accounts import add_account, remove_account
from ripemap_producers.topic import Topic
from ripemap_schemas.kafka_settings import read_kafka_settings

# In the broker's folder: how drones reach it, and how this machine's own commands do.
DRONES_FILE, LOCAL_FILE = "drones.toml", "local.toml"


def run_broker(
    data: Path,
    port: int | None,
    topic: str,
    listener: DroneListener | None,
    on_ready: Callable[[str], None],
    progress: Progress = SILENT,
) -> None:
    """Run Kafka until interrupted. `on_ready` is given its HOST:PORT on this machine."""
    find_java()
    with (
        locked_folder(data, data) as folder,
        Broker(folder, port, listener, progress) as broker,
        suppress(KeyboardInterrupt),
    ):
        broker.wait_until_ready()
        Topic(broker.kafka, topic).close()
        local = broker.kafka.model_copy(update={"topic": topic})
        write_secret(folder / LOCAL_FILE, local.as_toml())
        if listener:
            write_secret(folder / DRONES_FILE, listener.drone_settings(folder, topic).as_toml())
        on_ready(local.bootstrap)
        while True:
            broker.check()
            time.sleep(0.5)


def add_drone(data: Path, name: str, out: Path) -> None:
    """Give a drone an account on the running broker, and write its settings to `out`."""
    if out.exists() or not out.parent.is_dir():
        raise RipemapError(f"{out}: must be a new file in a folder that exists; choose with --out")
    _check_drone_name(name)
    with closing(_connect(data)) as topic:
        password = SecretStr(add_account(topic, name))
    account = {"drone": name, "username": name, "password": password}
    write_secret(out, read_kafka_settings(data / DRONES_FILE).model_copy(update=account).as_toml())


def remove_drone(data: Path, name: str) -> None:
    """Take a drone's account off the running broker."""
    _check_drone_name(name)
    with closing(_connect(data)) as topic:
        remove_account(topic, name)


def _check_drone_name(name: str) -> None:
    # ANONYMOUS is who the broker takes this machine's own commands to be.
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII) or name == "ANONYMOUS":
        raise RipemapError(f"{name}: name a drone with letters, digits, dots and dashes")


def _connect(data: Path) -> Topic:
    if not (data / DRONES_FILE).exists():
        raise RipemapError(f"{data}: first start `ripemap broker --host ADDRESS --data {data}`")
    local = read_kafka_settings(data / LOCAL_FILE)
    return Topic(local, local.topic)
