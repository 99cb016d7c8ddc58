"""Save and load the state of a training run after its last whole epoch."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_common.files import replacing

History = list[dict[str, float]]
"""The figures of each finished epoch, such as its loss, by name."""


class Checkpoint(NamedTuple):
    """All that training needs to go on: its history, the weights and the optimizer's state."""

    history: History
    weights: list[NDArray]
    optimizer: list[NDArray]


def _path(folder: Path) -> Path:
    return folder / "checkpoint.npz"


def curves_in(folder: Path) -> Path:
    """Give the folder that holds a run's TensorBoard curves."""
    return folder / "curves"


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """Write a checkpoint. The earlier one stays until the new one is whole."""
    with replacing(_path(folder)) as draft:
        np.savez(
            draft,
            *checkpoint.weights,
            *checkpoint.optimizer,
            history=json.dumps(checkpoint.history),
            weight_count=len(checkpoint.weights),
        )


def load_checkpoint(folder: Path) -> Checkpoint:
    with np.load(_path(folder), allow_pickle=False) as stored:
        arrays = [stored[f"arr_{n}"] for n in range(len(stored.files) - 2)]
        count = int(stored["weight_count"])
        return Checkpoint(json.loads(str(stored["history"])), arrays[:count], arrays[count:])


def history_in(folder: Path) -> History:
    """Read the figures of each finished epoch, which are none if there is no checkpoint."""
    if not _path(folder).exists():
        return []
    with np.load(_path(folder), allow_pickle=False) as stored:
        return json.loads(str(stored["history"]))


def remove_checkpoint(folder: Path) -> None:
    _path(folder).unlink(missing_ok=True)
