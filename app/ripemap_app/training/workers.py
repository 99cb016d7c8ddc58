"""Train on Spark's workers, going on from where an earlier try of the same job stopped."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ripemap.output import warn
from ripemap_app.runtime.workspace import held
from ripemap_app.training.job import Job
from ripemap_streaming import barrier
from ripemap_streaming.distributed_training import train_on_workers
from ripemap_vision.training.loop import checkpoints

if TYPE_CHECKING:
    from ripemap_vision.training.loop.fitting import Recipe


@contextmanager
def trained(
    job: Job,
    recipe: "Recipe",
    training: Sequence[Any],
    validation: Sequence[Any],
    workers: int,
    identity: object,
) -> Iterator[checkpoints.Checkpoint]:
    """`identity` tells this job from others.

    The checkpoint stays until the block has ended well.
    """
    with held(job.beside(".training"), job.out) as folder:
        _claim(folder, hashlib.sha256(repr(identity).encode()).hexdigest())
        epochs, said = len(recipe.epoch_steps), len(checkpoints.history_in(folder))
        if said:
            warn(f"Going on after epoch {said} of {epochs}.")
        warn(f"For curves: tensorboard --logdir {checkpoints.curves_in(job.beside('.training'))}")
        settings = barrier.SETTINGS | {
            "spark.executorEnv.TF_ENABLE_ONEDNN_OPTS": os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1"),
        }
        with ThreadPoolExecutor(1) as thread, job.spark(settings, workers) as (spark, _):
            run = thread.submit(
                train_on_workers, spark, recipe, training, validation, workers, folder, _say_restart
            )
            while True:
                ended = wait([run], 0.5).done
                for figures in checkpoints.history_in(folder)[said:]:
                    said += 1
                    listed = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
                    warn(f"Epoch {said} of {epochs}: {listed}")
                if ended:
                    break
            run.result()
        yield checkpoints.load_checkpoint(folder)
        checkpoints.remove_checkpoint(folder)


def _say_restart(epochs_done: int) -> None:
    warn(f"A worker stopped. Going on after epoch {epochs_done}.")


def _claim(folder: Path, identity: str) -> None:
    mark = folder / "job"
    if not mark.exists() or mark.read_text() != identity:
        checkpoints.remove_checkpoint(folder)
    if not checkpoints.history_in(folder):
        shutil.rmtree(checkpoints.curves_in(folder), ignore_errors=True)
    mark.write_text(identity)
