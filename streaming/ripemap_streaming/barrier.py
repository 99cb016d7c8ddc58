"""Run one function on several executors at once, in Spark's barrier mode."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pyspark import BarrierTaskContext
from pyspark.sql import SparkSession

Work = Callable[[Any, int, list[str], Callable[[str], list[str]]], str | None]
"""A function of a share, its rank, each worker's host and Spark's `allGather`.

It returns why it gave up, or None if it finished.
"""

SETTINGS = {
    # TensorFlow's threads can be set only once in a process.
    "spark.python.worker.reuse": "false",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "2s",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "30",
    "spark.rpc.message.maxSize": "2047",
}


def run_together(spark: SparkSession, shares: Sequence[Any], work: Work) -> str | None:
    """Run `work` on all shares at once, and give the first reason for giving up, if any.

    Each task is sent its own share and no other.
    """

    def task(own: Iterable[Any]) -> Iterator[str | None]:
        context = BarrierTaskContext.get()
        hosts = [worker.address.rpartition(":")[0] for worker in context.getTaskInfos()]
        yield work(next(iter(own)), context.partitionId(), hosts, context.allGather)

    reasons = spark.sparkContext.parallelize(shares, len(shares)).barrier().mapPartitions(task)
    return next(filter(None, reasons.collect()), None)
