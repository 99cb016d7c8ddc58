"""Run one worker's part of synchronous data-parallel training. Every network uses this loop."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from ripemap_vision.training.loop import checkpoints
from ripemap_vision.training.loop.averaging import TensorAverager

Batch = tuple[NDArray, NDArray]


class Recipe(Protocol):
    """What the loop needs to know to train one kind of network.

    It is sent to each worker, with that worker's share of the examples.
    """

    seed: int
    batch: int
    """The number of examples in one step, over all workers."""
    epoch_steps: list[int]
    """The number of steps in each epoch."""
    learning_rate: float
    weight_decay: float

    def build(self) -> keras.Model:
        """Build the network, with the weights that training starts from."""

    def load(self, training: Sequence[Any], validation: Sequence[Any]) -> None:
        """Read a worker's share into memory."""

    def training_batches(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """Yield augmented batches of `size` examples, for as long as they are asked for."""

    def validation_batches(self) -> Iterable[Batch]:
        """Give this worker's validation batches, which are the same in every epoch."""

    def measures(
        self, network: keras.Model, inputs: tf.Tensor, targets: tf.Tensor, training: bool
    ) -> dict[str, tf.Tensor]:
        """Compute named means over a batch. The one called `loss` is what training lowers."""


def fit(recipe: Recipe, averager: TensorAverager, folder: Path) -> None:
    """Train the recipe's network, and write a checkpoint to `folder` after each epoch.

    It goes on from the checkpoint that is there, if any. Gradients are averaged over the workers at
    each step.
    """
    keras.utils.set_random_seed(recipe.seed)
    network = recipe.build()
    optimizer = _optimizer(recipe, network)
    if history := checkpoints.history_in(folder):
        checkpoint = checkpoints.load_checkpoint(folder)
        network.set_weights(checkpoint.weights)
        optimizer.set_weights(checkpoint.optimizer)

    @tf.function
    def step(inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = recipe.measures(network, inputs, targets, True)["loss"] + sum(network.losses)
        gradients = tape.gradient(loss, network.trainable_weights, unconnected_gradients="zero")
        loss, *gradients = averager.mean([loss, *gradients])
        optimizer.apply(gradients)
        return loss

    @tf.function
    def synchronise(weights: list[tf.Variable]) -> None:
        for weight, mean in zip(weights, averager.mean(weights), strict=True):
            weight.assign(mean)

    floats = [weight.value for weight in network.weights if weight.dtype == "float32"]
    validate = tf.function(lambda inputs, targets: recipe.measures(network, inputs, targets, False))
    for epoch in range(len(history), len(recipe.epoch_steps)):
        started = time.perf_counter()
        # Each epoch starts from equal weights, batch norms included, and draws its own numbers.
        synchronise(floats)
        random = np.random.default_rng([recipe.seed, epoch, averager.rank])
        batches = recipe.training_batches(max(1, recipe.batch // averager.size), random)
        losses = [step(*next(batches)) for _ in range(recipe.epoch_steps[epoch])]
        if not math.isfinite(loss := float(np.mean(losses))):
            raise FloatingPointError(f"the loss became {loss} in epoch {epoch + 1}")
        seconds = time.perf_counter() - started
        synchronise(floats)
        measured = [(len(batch[0]), validate(*batch)) for batch in recipe.validation_batches()]
        history.append({"loss": loss, **_validation_means(averager, measured), "seconds": seconds})
        if averager.rank == 0:
            _write_curves(folder, epoch + 1, history[-1])
            state = [variable.numpy() for variable in optimizer.variables]
            checkpoints.save_checkpoint(
                folder, checkpoints.Checkpoint(history, network.get_weights(), state)
            )


def _optimizer(recipe: Recipe, network: keras.Model) -> keras.optimizers.Optimizer:
    """Make an AdamW optimizer, whose learning rate has a linear warm-up and a cosine decay."""
    steps = sum(recipe.epoch_steps)
    warmup = max(1, min(300, steps // 10))
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(1, steps - warmup), 0.005, warmup_target=recipe.learning_rate, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=recipe.weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    optimizer.build(network.trainable_weights)
    return optimizer


def _validation_means(
    averager: TensorAverager, measured: list[tuple[int, dict[str, tf.Tensor]]]
) -> dict[str, float]:
    """Average each validation measure over all workers' examples."""
    names = sorted(measured[0][1])
    sums = [sum(size * float(batch[name]) for size, batch in measured) for name in names]
    own = tf.constant([sum(size for size, _ in measured), *sums], tf.float32)
    count, *totals = averager.mean([own])[0].numpy().tolist()
    return {f"val_{name}": total / count for name, total in zip(names, totals, strict=True)}


def _write_curves(folder: Path, epoch: int, figures: dict[str, float]) -> None:
    """Write an epoch's figures for TensorBoard.

    `tf.summary.scalar` would need all of TensorBoard installed to write the same.
    """
    scalar = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"})
    writer = tf.summary.create_file_writer(str(checkpoints.curves_in(folder)))
    with writer.as_default():
        for name, value in figures.items():
            tf.summary.write(name, value, epoch, scalar)
    writer.close()
