"""Train on Spark's workers, going on from where an earlier try of the same job stopped."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ripemap_app.runtime.workspace import locked_folder
from ripemap_app.training.job import TrainingJob
from ripemap_streaming import barrier
from ripemap_streaming.distributed_training import train_on_workers
from ripemap_vision.training.loop import checkpoints

if TYPE_CHECKING:
    from ripemap_vision.training.loop.fitting import Recipe

log = logging.getLogger(__name__)


@contextmanager
def trained(
    job: TrainingJob,
    recipe: "Recipe",
    training: Sequence[Any],
    validation: Sequence[Any],
    workers: int,
    identity: object,
) -> Iterator[checkpoints.Checkpoint]:
    """Train to the last epoch, and give the checkpoint.

    An earlier try is resumed if its `identity` had the same repr. The checkpoint stays on disk
    until the block has ended well.
    """
    with locked_folder(job.beside(".training"), job.out) as folder:
        _keep_only_own_checkpoint(folder, hashlib.sha256(repr(identity).encode()).hexdigest())
        epochs, logged = len(recipe.epoch_steps), len(checkpoints.history_in(folder))
        if logged:
            log.info("Going on after epoch %d of %d.", logged, epochs)
        curves = checkpoints.curves_in(job.beside(".training"))
        log.info("For curves: tensorboard --logdir %s", curves)
        settings = barrier.SETTINGS | {
            "spark.executorEnv.TF_ENABLE_ONEDNN_OPTS": os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1"),
        }
        with ThreadPoolExecutor(1) as thread, job.spark(settings, workers) as (spark, _):
            run = thread.submit(
                train_on_workers, spark, recipe, training, validation, workers, folder, _log_restart
            )
            while True:
                ended = wait([run], 0.5).done
                for figures in checkpoints.history_in(folder)[logged:]:
                    logged += 1
                    listed = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
                    log.info("Epoch %d of %d: %s", logged, epochs, listed)
                if ended:
                    break
            run.result()
        yield checkpoints.load_checkpoint(folder)
        checkpoints.remove_checkpoint(folder)


def file_digest(path: Path) -> str:
    """Hash a file that a job starts from, for the job's identity."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _log_restart(epochs_done: int) -> None:
    log.warning("A worker stopped. Going on after epoch %d.", epochs_done)


def _keep_only_own_checkpoint(folder: Path, identity: str) -> None:
    """Clear what another job left in the folder, and mark it as this job's."""
    mark = folder / "job"
    if not mark.exists() or mark.read_text() != identity:
        checkpoints.remove_checkpoint(folder)
    if not checkpoints.history_in(folder):
        shutil.rmtree(checkpoints.curves_in(folder), ignore_errors=True)
    mark.write_text(identity)
