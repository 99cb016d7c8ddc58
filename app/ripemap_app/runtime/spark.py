"""A quiet Spark session, local or on a cluster, that ends with its `with` block."""

import logging
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from ripemap_app.runtime.class_archive import class_archive
from ripemap_common.cores import core_count
from ripemap_common.errors import RipemapError
from ripemap_common.limits import MAX_PHOTO_BYTES

# A ceiling that only the largest photos reach: a task holds up to a dozen copies of one.
HEAP_MB, HEAP_MB_PER_CORE = 640, 14 * MAX_PHOTO_BYTES // 2**20
SPARK_ERRORS = (Py4JError, ConnectionError, PySparkException)
LOOPBACK_MASTER = re.compile(r"local\b|\w+://(127\.|localhost\b)")
LOOPBACK_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # Spark's own page would listen on every interface, whatever the driver's address.
    "spark.ui.enabled": "false",
}
# The JVM only moves bytes; its optimising compiler would take a core from the models.
JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=128m -XX:-UsePerfData"
)
# Room for photos to come and go without a full collection. A smaller heap would not start with it.
FIRST_HEAP = "-Xms900m -Xmn384m"
SECRETS = r"(?i)secret|password|token|access[.]?key|jaas|keystore[.]key"
JOB_SETTINGS = {
    "spark.app.name": "ripemap",
    "spark.redaction.regex": SECRETS,
    "spark.sql.redaction.options.regex": SECRETS,
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "1",
    "spark.sql.streaming.pollingDelay": "20ms",
    # Or each query would have Python workers of its own, and load the models again.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    # Without Hadoop's native library, its other manager starts a process for each file.
    "spark.sql.streaming.checkpointFileManagerClass": "org.apache.spark.sql.execution."
    "streaming.checkpointing.FileSystemBasedCheckpointFileManager",
    "spark.sql.ui.retainedExecutions": "10",
    "spark.ui.retainedJobs": "10",
    "spark.ui.retainedStages": "10",
    "spark.executor.cores": "1",
    "spark.executor.memory": f"{HEAP_MB + HEAP_MB_PER_CORE}m",
    "spark.executor.extraJavaOptions": JAVA_OPTIONS,
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc hands each photo-sized buffer back, and the next one faults it in again.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",
}


@dataclass(frozen=True)
class Cluster:
    """Where Spark runs, and the user's own settings for it."""

    master: str | None = None
    """None for this machine's cores."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """They overrule Ripemap's own."""

    @property
    def is_local(self) -> bool:
        return not _is_submitted() and (self.master or "local").startswith("local")


def _is_submitted() -> bool:
    """Say whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _driver_settings(scratch: Path, jars: Sequence[Path], cluster: Cluster) -> dict[str, str]:
    cores = core_count()
    master = cluster.master or f"local[{cores}]"
    first_heap = "" if "spark.driver.memory" in cluster.settings else FIRST_HEAP
    settings = {
        "spark.master": master,
        "spark.ui.enabled": "false",
        "spark.driver.memory": f"{HEAP_MB + HEAP_MB_PER_CORE * cores}m",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.driver.extraJavaOptions": f"{JAVA_OPTIONS} {first_heap}",
        # Spark splits this on commas.
        "spark.local.dir": gettempdir() if "," in str(scratch) else str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
    }
    if LOOPBACK_MASTER.match(master):
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings |= LOOPBACK_SETTINGS
    if not cluster.is_local:
        settings["spark.jars"] = ",".join(jar.as_uri() for jar in jars)
    # Workers would otherwise run whichever Python is first on PATH.
    if cluster.is_local or "PYSPARK_PYTHON" not in os.environ:
        os.environ["PYSPARK_PYTHON"] = sys.executable
    return settings


def spark_session(
    scratch: Path, log: Path | None, jars: Sequence[Path] = (), cluster: Cluster | None = None
) -> AbstractContextManager[SparkSession]:
    """Start Spark for the length of a `with` block.

    It writes its messages to `log`, or to standard error if that is None.
    """
    cluster = cluster or Cluster()
    if log:
        # py4j logs a traceback to the root logger for each call that is cut short.
        logging.getLogger().addHandler(logging.NullHandler())
    if _is_submitted():
        return _submitted(jars, cluster)
    return _launched(scratch, log, jars, cluster)


def _submitted(jars: Sequence[Path], cluster: Cluster) -> AbstractContextManager[SparkSession]:
    """Join the JVM that spark-submit started. The settings that it was given come first."""
    gateway = launch_gateway()
    conf = SparkConf(_jvm=gateway.jvm)
    on_one_machine = LOOPBACK_MASTER.match(conf.get("spark.master", "local"))
    for key, value in (JOB_SETTINGS | (LOOPBACK_SETTINGS if on_one_machine else {})).items():
        conf.setIfMissing(key, value)
    loader = gateway.jvm.Thread.currentThread().getContextClassLoader()
    for jar in jars:
        loader.addURL(gateway.jvm.java.net.URL(jar.as_uri()))
    listed = [conf.get("spark.jars", ""), *(jar.as_uri() for jar in jars)]
    conf.setAll([("spark.jars", ",".join(filter(None, listed))), *cluster.settings.items()])
    return _session(conf, gateway, None)


@contextmanager
def _session(conf: SparkConf, gateway: Any, log: Path | None) -> Iterator[SparkSession]:
    spark = None
    try:
        # Made in the main thread, a context takes Ctrl-C for itself.
        with ThreadPoolExecutor(1) as thread:
            context = thread.submit(SparkContext, conf=conf, gateway=gateway).result()
        yield (spark := SparkSession(context))
    except SPARK_ERRORS as error:
        raise RipemapError(f"Spark stopped; see {log or 'above'}") from error
    finally:
        if spark:
            with suppress(Exception):
                spark.stop()


@contextmanager
def _launched(
    scratch: Path, log: Path | None, jars: Sequence[Path], cluster: Cluster
) -> Iterator[SparkSession]:
    """Start a JVM of Ripemap's own, and a session in it."""
    # Another Spark on this machine would not match pyspark.
    os.environ.pop("SPARK_HOME", None)
    driver = _driver_settings(scratch, jars, cluster)
    conf = SparkConf(loadDefaults=False).setAll(
        [*(JOB_SETTINGS | driver).items(), *cluster.settings.items()]
    )
    with class_archive(Path(pyspark.__file__), *jars) as options:
        key = "spark.driver.extraJavaOptions"
        conf.set(key, f"{options} {conf.get(key)}")
        with _jvm(conf, log) as gateway, _session(conf, gateway, log) as spark:
            yield spark


@contextmanager
def _jvm(conf: SparkConf, log: Path | None) -> Iterator[Any]:
    with log.open("wb") if log else nullcontext(sys.stderr) as output:
        try:
            gateway = launch_gateway(
                conf, {"stdout": output, "stderr": output, "start_new_session": True}
            )
        except RuntimeError as error:
            raise RipemapError(f"Spark did not start; see {log or 'above'}") from error
    try:
        yield gateway
    finally:
        # The JVM ends when its standard input closes, as it also does if Ripemap is killed.
        try:
            gateway.proc.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            gateway.proc.kill()
        SparkContext._gateway = SparkContext._jvm = None
