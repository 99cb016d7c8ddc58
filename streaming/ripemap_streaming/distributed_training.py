"""Train a network across Spark's executors, each on its own share of the examples."""

import pickle
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from ripemap_common.cores import core_count
from ripemap_common.errors import RipemapError
from ripemap_streaming.barrier import run_together
from ripemap_vision.training.loop.checkpoints import history_in
from ripemap_vision.training.loop.peers import AllGather, Peers

if TYPE_CHECKING:
    from ripemap_vision.training.loop.fitting import Recipe

TRIES_PER_EPOCH = 3


def train_on_workers(
    spark: SparkSession,
    recipe: "Recipe",
    training: Sequence[Any],
    validation: Sequence[Any],
    workers: int,
    folder: Path,
    on_restart: Callable[[int], None],
) -> None:
    """Run data-parallel training, and leave the trained weights in `folder`'s checkpoint.

    If a worker dies, training starts again from the last checkpoint, and `on_restart` is given the
    number of epochs that are done.
    """
    # Unpacked late, so that a worker imports TensorFlow once it has met the others.
    packed = pickle.dumps(recipe)
    secret = secrets.token_bytes(32)

    def work(
        share: tuple[list, list], rank: int, hosts: list[str], gather: AllGather
    ) -> str | None:
        with closing(Peers(rank, hosts, secret, gather)) as peers:
            from ripemap_vision.training.loop.averaging import TensorAverager
            from ripemap_vision.training.loop.fitting import fit

            averager = TensorAverager(peers, max(1, core_count() // hosts.count(hosts[rank])))
            own = pickle.loads(packed)
            own.load(*share)
            try:
                fit(own, averager, folder)
            except FloatingPointError as error:
                return str(error)
        return None

    shares = [
        (_share(training, rank, workers), _share(validation, rank, workers))
        for rank in range(workers)
    ]
    failures: Counter[int] = Counter()
    while True:
        try:
            reason = run_together(spark, shares, work)
            break
        except Py4JJavaError:
            # When one worker dies Spark ends the others, and gives up on a job's last stage.
            failures[done := len(history_in(folder))] += 1
            if failures[done] == TRIES_PER_EPOCH:
                raise
            on_restart(done)
    if reason:
        raise RipemapError(f"training failed: {reason}; try a lower --learning-rate")


def _share(examples: Sequence[Any], rank: int, workers: int) -> list[Any]:
    """Give one worker's examples. With more workers than examples, some get the same one."""
    return list(examples[rank % len(examples) :: workers])
