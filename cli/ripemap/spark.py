"""A quiet, local Spark session that ends with its `with` block."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import gettempdir

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from ripemap.java import find_java
from ripemap_schemas.cores import core_count
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.limits import MAX_PHOTO_BYTES

# A ceiling that only the largest photos reach: a task holds up to a dozen copies of one.
HEAP_MB, HEAP_MB_PER_CORE = 512, 14 * MAX_PHOTO_BYTES // 2**20


def _settings(scratch: Path, jars: Sequence[Path]) -> dict[str, str]:
    cores = core_count()
    return {
        "spark.master": f"local[{cores}]",
        "spark.app.name": "ripemap",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": f"{HEAP_MB + HEAP_MB_PER_CORE * cores}m",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        # The JVM only moves bytes; its optimising compiler would take a core from the models.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
        "-Xms384m -Xmn192m -XX:ReservedCodeCacheSize=128m -XX:-UsePerfData",
        # Spark splits this on commas.
        "spark.local.dir": gettempdir() if "," in str(scratch) else str(scratch),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "1",
        "spark.sql.streaming.pollingDelay": "50ms",
        # Without Hadoop's native library, its other manager starts a process for each file.
        "spark.sql.streaming.checkpointFileManagerClass": "org.apache.spark.sql.execution."
        "streaming.checkpointing.FileSystemBasedCheckpointFileManager",
        "spark.sql.ui.retainedExecutions": "10",
        "spark.ui.retainedJobs": "10",
        "spark.ui.retainedStages": "10",
        "spark.executorEnv.OMP_NUM_THREADS": "1",
        # Otherwise glibc hands each photo-sized buffer back, and the next one faults it in again.
        "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.python.unix.domain.socket.dir": "/tmp",
        "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    }


@contextmanager
def local_spark(
    scratch: Path,
    log: Path | None,
    jars: Sequence[Path] = (),
    settings: Mapping[str, str] | None = None,
) -> Iterator[SparkSession]:
    """Spark writes to `log`, or to standard error if that is None."""
    find_java()
    if log:
        # py4j logs a traceback to the root logger for each call that is cut short.
        logging.getLogger().addHandler(logging.NullHandler())
    # Workers would otherwise run whichever Python is first on PATH.
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    # Another Spark on this machine would not match pyspark.
    os.environ.pop("SPARK_HOME", None)
    conf = SparkConf(loadDefaults=False).setAll(
        [*_settings(scratch, jars).items(), *(settings or {}).items()]
    )
    with log.open("wb") if log else nullcontext(sys.stderr) as output:
        try:
            gateway = launch_gateway(
                conf, {"stdout": output, "stderr": output, "start_new_session": True}
            )
        except RuntimeError as error:
            raise RipemapError(f"Spark did not start; see {log or 'above'}") from error
    try:
        # Made in the main thread, a context takes Ctrl-C for itself.
        with ThreadPoolExecutor(1) as thread:
            context = thread.submit(SparkContext, conf=conf, gateway=gateway).result()
        spark = SparkSession(context)
        try:
            yield spark
        except (Py4JError, ConnectionError, PySparkException) as error:
            raise RipemapError(f"Spark stopped; see {log or 'above'}") from error
        finally:
            with suppress(Exception):
                spark.stop()
    finally:
        # The JVM ends when its standard input closes, as it also does if Ripemap is killed.
        try:
            gateway.proc.communicate(timeout=15)
        except subprocess.TimeoutExpired:
            gateway.proc.kill()
        SparkContext._gateway = SparkContext._jvm = None
