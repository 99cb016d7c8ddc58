"""The embedded broker: Apache Kafka, alone, in KRaft mode."""

import os
import secrets
import shutil
import socket
import time
from contextlib import ExitStack
from pathlib import Path

from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.child_processes import Child
from ripemap_app.runtime.drone_listener import DroneListener
from ripemap_app.runtime.jars import jar_paths
from ripemap_app.runtime.java import find_java
from ripemap_common.errors import RipemapError
from ripemap_common.limits import MAX_MESSAGE_BYTES
from ripemap_producers.topic import OWN_CLUSTER_PREFIX, PARTITIONS
from ripemap_schemas.kafka_settings import KafkaSettings

LOOPBACK = "127.0.0.1"
START_TIMEOUT_S = 300
START_TRIES = 3
READY_LINE = b"Kafka Server started"
JAVA_OPTIONS = (
    "-Xmx640m",
    "-XX:+UseSerialGC",
    # The broker mostly copies bytes, so the optimising compiler would only slow its start.
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,DRONES:SASL_SSL",
    "num.partitions": PARTITIONS,
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "replica.fetch.max.bytes": MAX_MESSAGE_BYTES,
    "socket.request.max.bytes": 2 * MAX_MESSAGE_BYTES,
    "queued.max.request.bytes": 2 * MAX_MESSAGE_BYTES,
    "socket.receive.buffer.bytes": -1,
    "socket.send.buffer.bytes": -1,
    "log.message.timestamp.type": "LogAppendTime",
    # No replica can save a lone broker from a power cut, so it flushes before it acknowledges.
    "log.flush.interval.messages": 1,
    # A photo stays until an atlas has it. Space then comes back a segment at a time.
    "log.retention.ms": -1,
    "log.segment.bytes": MAX_MESSAGE_BYTES + 2**20,
    "log.retention.check.interval.ms": 1000,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 0,
    "log.index.size.max.bytes": 2**20,
    "log.cleaner.dedupe.buffer.size": 8 * 2**20,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    # After a kill, the new broker waits for the old one's session to lapse.
    "broker.session.timeout.ms": 6000,
    "broker.heartbeat.interval.ms": 500,
}


class Broker:
    """A Kafka broker in a child process, with its data in `folder`.

    It starts at once, and is ready when `wait_until_ready` returns.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        listener: DroneListener | None = None,
        progress: Progress = SILENT,
    ) -> None:
        self._folder, self._wanted_port, self._listener = folder.absolute(), port, listener
        if listener:
            listener.check()
        self.discard_data = False
        """Set it only if every photo is in the atlas, and no one else can be sending."""
        self._data = self._folder / "kafka"
        self._java = [
            find_java(),
            *JAVA_OPTIONS,
            "-cp",
            os.pathsep.join(map(str, jar_paths("broker", progress))),
        ]
        if not (self._data / "meta.properties").exists():
            self._format()
        self._start()

    def _configure(self, data: Path) -> Path:
        """Choose the ports, and write Kafka's properties file."""
        port, controller = _free_ports(self._wanted_port)
        self.kafka = KafkaSettings(bootstrap=f"{LOOPBACK}:{port}")
        settings = {
            **SETTINGS,
            "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller}",
            # Fixed voters store no address, so the next start may use other ports.
            "controller.quorum.voters": f"1@{LOOPBACK}:{controller}",
            # Relative, because Kafka splits this on commas and reads the file as Latin-1.
            "log.dirs": data.name,
        }
        if self._listener:
            settings["listeners"] = f"{settings['listeners']},DRONES://{self._listener.address}"
            settings |= self._listener.broker_settings(self._folder)
        path = self._folder / "kafka.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        return path

    def _run(self, *arguments: str | Path) -> Child:
        return Child([*self._java, *arguments], self._folder / "kafka.log", self._folder)

    def _format(self) -> None:
        """Make a new data folder, under another name until it is whole."""
        draft = self._folder / "kafka.new"
        shutil.rmtree(draft, ignore_errors=True)
        cluster = f"{OWN_CLUSTER_PREFIX}{secrets.token_hex(7)}A"
        arguments = ("format", "--cluster-id", cluster, "--config", self._configure(draft))
        with self._run("kafka.tools.StorageTool", *arguments) as tool:
            if tool.status(None):
                raise RipemapError(f"Kafka could not set up its folder; see {tool.log}")
        draft.replace(self._data)

    def _start(self) -> None:
        self._child = self._run("kafka.Kafka", self._configure(self._data))

    def wait_until_ready(self) -> None:
        deadline, tries = time.monotonic() + START_TIMEOUT_S, 1
        while READY_LINE not in self._child.log.read_bytes():
            ended = self._child.status(0.05) is not None
            # Another program may take a free port before Kafka binds it.
            if ended and tries < START_TRIES and b"already in use" in self._child.log.read_bytes():
                self._child.stop()
                self._start()
                tries += 1
            elif ended or time.monotonic() > deadline:
                raise RipemapError(f"Kafka did not start; see {self._child.log}")

    def check(self) -> None:
        """Raise if Kafka has stopped."""
        if self._child.status() is not None:
            raise RipemapError(f"Kafka stopped; see {self._child.log}")

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *_exception: object) -> None:
        self._child.stop(grace_s=0 if self.discard_data else 10)
        if self.discard_data:
            # Renamed first, so that a kill never leaves half a broker.
            discarded = self._folder / "kafka.old"
            shutil.rmtree(discarded, ignore_errors=True)
            shutil.rmtree(self._data.replace(discarded))


def _free_ports(first: int | None) -> list[int]:
    """Find two free ports, of which the first is `first` if that is given."""
    with ExitStack() as sockets:
        try:
            servers = [
                sockets.enter_context(socket.create_server((LOOPBACK, p))) for p in (first or 0, 0)
            ]
        except OSError as error:
            raise RipemapError(f"port {first} is not free; choose another with --port") from error
        return [server.getsockname()[1] for server in servers]
