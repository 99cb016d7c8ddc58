"""Derive the orchards of an atlas in PostGIS side by side, each in a task on an executor."""

import time
import warnings
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache

from pyspark.sql import SparkSession

from ripemap_atlas.derive.scheduler import Deriver, orchards_behind, writer_of
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError
from ripemap_streaming.executor_atlas import connection_to, full_address_of

# A task starts no new step after this long, so that photos get its core back. A judgement.
TASK_S = 3.0
MOST_TASKS = 256
Outcome = tuple[RipemapError | None, list[str]]
"""What stopped a task, and its warnings."""


class ClusterDeriver:
    """Keeps one Spark task running for each orchard whose answers are out of date.

    It does for a cluster what `Deriver` does in one process.
    """

    def __init__(self, spark: SparkSession, atlas: Store, align: bool) -> None:
        self._spark, self._atlas, self._align = spark, atlas, align
        self._address = full_address_of(atlas)
        self._threads = ThreadPoolExecutor(MOST_TASKS)
        self._running: dict[str, Future[Outcome]] = {}

    def step(self, final: bool = False) -> bool:
        """Collect ended tasks and start new ones where there is work. Say whether any ended."""
        ended = [orchard for orchard, task in self._running.items() if task.done()]
        for orchard in ended:
            error, caught = self._running.pop(orchard).result()
            for text in caught:
                warnings.warn(text, stacklevel=1)
            if error:
                raise error
        for orchard in orchards_behind(self._atlas, self._align, final):
            if orchard not in self._running:
                self._running[orchard] = self._threads.submit(self._run, orchard, final)
        return bool(ended)

    def finish(self) -> None:
        """Run tasks until every orchard has its final answers."""
        while self.step(final=True) or self._running:
            wait(self._running.values(), return_when=FIRST_COMPLETED)

    def _run(self, orchard: str, final: bool) -> Outcome:
        work = [(self._address, orchard, self._align, final)]
        return self._spark.sparkContext.parallelize(work, 1).map(_derive).collect()[0]


def _derive(work: tuple[Address, str, bool, bool]) -> Outcome:
    """Derive one orchard on an executor, for about `TASK_S` seconds at most."""
    address, orchard, align, final = work
    until = time.monotonic() + TASK_S
    with warnings.catch_warnings(record=True) as caught:
        try:
            atlas = connection_to(address)
            if not atlas.claim(writer_of(orchard), wait=False):
                # `ripemap align` has it, or a task that the driver gave up for lost.
                time.sleep(0.5)
                return None, []
            try:
                while _deriver(atlas, align).step_in(orchard, final) and time.monotonic() < until:
                    pass
            finally:
                atlas.release(writer_of(orchard))
        except RipemapError as error:
            return error, []
    return None, [str(each.message) for each in caught if each.category is UserWarning]


_deriver = cache(Deriver)
