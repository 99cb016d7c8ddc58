"""Run one function on several executors at once, in Spark's barrier mode."""

import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pyspark import BarrierTaskContext
from pyspark.sql import SparkSession

Work = Callable[[Any, int, list[str]], str | None]
"""Is given a share, its rank, and a free HOST:PORT of each worker. Returns why it gave up."""

SETTINGS = {
    # TensorFlow joins a cluster only once in a process.
    "spark.python.worker.reuse": "false",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "2s",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "30",
    "spark.rpc.message.maxSize": "2047",
}


def run_together(spark: SparkSession, shares: Sequence[Any], work: Work) -> str | None:
    """Each task is sent its own share and no other. Returns the first reason for giving up."""

    def task(own: Iterable[Any]) -> Iterator[str | None]:
        context = BarrierTaskContext.get()
        rank = context.partitionId()
        host = context.getTaskInfos()[rank].address.rpartition(":")[0]
        host = socket.gethostbyname(host or "localhost")
        with socket.create_server((host, 0)) as held:
            addresses = context.allGather(f"{host}:{held.getsockname()[1]}")
        yield work(next(iter(own)), rank, addresses)

    reasons = spark.sparkContext.parallelize(shares, len(shares)).barrier().mapPartitions(task)
    return next(filter(None, reasons.collect()), None)
