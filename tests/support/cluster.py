"""Three Kafka brokers, and a standalone Spark master with two workers, all on loopback."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyspark

from ripemap_app.runtime.broker import JAVA_OPTIONS, READY_LINE
from ripemap_app.runtime.child_processes import Child
from ripemap_app.runtime.jars import jar_paths
from ripemap_app.runtime.java import find_java
from ripemap_common.limits import MAX_MESSAGE_BYTES
from tests.support.commands import free_port, wait_for
from tests.support.tcp_relay import TcpRelay

SPARK_HOME = Path(pyspark.__file__).parent
SPARK_ENVIRONMENT = {
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    # Or the master gives up on an application whose executors are killed so often.
    "-Dspark.deploy.maxExecutorRetries=-1 -Dspark.master.rest.enabled=false",
    "PYSPARK_PYTHON": sys.executable,
}


class KafkaCluster:
    """Three brokers. Drones reach them at `drone_bootstrap`, through relays that can be cut."""

    def __init__(self, folder):
        self._folder, self._brokers = folder, {}
        ports = [[free_port() for _ in range(3)] for _ in range(3)]
        self.relays = [TcpRelay(air) for _, air, _ in ports]
        self.bootstrap = ",".join(f"127.0.0.1:{ground}" for ground, _, _ in ports)
        self.drone_bootstrap = ",".join(f"127.0.0.1:{relay.port}" for relay in self.relays)
        voters = ",".join(f"{n}@127.0.0.1:{own[2]}" for n, own in enumerate(ports))
        for n, (ground, air, controller) in enumerate(ports):
            listeners = "GROUND://127.0.0.1:{},AIR://127.0.0.1:{},CONTROLLER://127.0.0.1:{}"
            (folder / f"kafka{n}.properties").write_text(
                f"""process.roles=broker,controller
                node.id={n}
                controller.quorum.voters={voters}
                controller.listener.names=CONTROLLER
                inter.broker.listener.name=GROUND
                listeners={listeners.format(ground, air, controller)}
                advertised.listeners={listeners.format(ground, self.relays[n].port, controller)}
                listener.security.protocol.map=GROUND:PLAINTEXT,AIR:PLAINTEXT,CONTROLLER:PLAINTEXT
                replica.fetch.max.bytes={MAX_MESSAGE_BYTES}
                auto.create.topics.enable=false
                log.cleaner.dedupe.buffer.size={2**23}
                log.dirs=kafka{n}"""
            )
        formatting = ("kafka.tools.StorageTool", "format", "-t", "YSBjb21wYW55J3MgS2Fma2", "-c")
        for tool in [self._run(n, *formatting) for n in range(3)]:
            with tool:
                assert tool.status(None) == 0, tool.log.read_text()
        for n in range(3):
            self.start(n)
        wait_for(self.all_ready)

    def _run(self, n, *arguments):
        java = find_java(), *JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, jar_paths("broker")))
        return Child(
            [*java, *arguments, f"kafka{n}.properties"],
            self._folder / f"kafka{n}.log",
            self._folder,
        )

    def start(self, n):
        self._brokers[n] = self._run(n, "kafka.Kafka")

    def kill(self, n):
        self._brokers[n].stop()

    def all_ready(self):
        """Say whether every broker has reported that it is ready since it was last started."""
        return all(READY_LINE in broker.log.read_bytes() for broker in self._brokers.values())

    def close(self):
        for n, relay in enumerate(self.relays):
            self.kill(n)
            relay.close()


class SparkCluster:
    """A standalone Spark master with two workers of one core each."""

    def __init__(self, folder):
        self._folder, port = folder, free_port()
        self.master = f"spark://127.0.0.1:{port}"
        self._daemons = [self._run("master", "master.Master", "--port", port)]
        for name in ("worker0", "worker1"):
            options = "--cores", 1, "--memory", "2g", "--work-dir", folder / name, self.master
            self._daemons.append(self._run(name, "worker.Worker", *options))
        wait_for(lambda: self._daemons[0].log.read_text().count("Registering worker") >= 2)

    def _run(self, name, main, *options):
        # A cache of their own, which must stay empty: executors get the models from the driver.
        variables = SPARK_ENVIRONMENT | {"RIPEMAP_CACHE": self._folder / "no-cache"}
        # Each worker claims a GPU, so that Spark's scheduling of them is real.
        gpus = self._folder / "gpus.json"
        gpus.write_text(
            '[{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["0"]}]'
        )
        variables["SPARK_WORKER_OPTS"] = (
            f"-Dspark.worker.resource.gpu.amount=1 -Dspark.worker.resourcesFile={gpus}"
        )
        command = [
            *("env", *(f"{key}={value}" for key, value in variables.items())),
            *(SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{main}"),
            *("--host", "127.0.0.1", "--webui-port", 0, *options),
        ]
        return Child(list(map(str, command)), self._folder / f"{name}.log")

    def executors(self):
        """List the executors' processes that are alive now."""
        found = []
        for daemon in self._daemons[1:]:
            for child in psutil.Process(daemon._process.pid).children():
                with suppress(psutil.Error):
                    found += [child] * any("ExecutorBackend" in word for word in child.cmdline())
        return found

    def close(self):
        for daemon in self._daemons:
            daemon.stop()
