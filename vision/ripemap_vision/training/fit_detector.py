"""The detector's loss and training loop."""

from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from ripemap_vision.fruit_grid import PIXEL_SCALE, encode_fruit, encode_pixels
from ripemap_vision.training.augment import CROP_PX, CropMaker

BATCH = 32
PEAK_LEARNING_RATE = 5e-3


def make_batch(crops: CropMaker) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    pixels, fruit = zip(*(crops.crop() for _ in range(BATCH)), strict=True)
    return encode_pixels(np.stack(pixels)), np.stack([encode_fruit(f, CROP_PX) for f in fruit])


def _loss(outputs: dict[str, tf.Tensor], grid: tf.Tensor) -> tf.Tensor:
    heat, logits = grid[..., 0], outputs["heat"][..., 0]
    # Quality focal loss: cells that are already right count for little.
    missed = tf.square(tf.sigmoid(logits) - heat)
    heat_loss = missed * tf.nn.sigmoid_cross_entropy_with_logits(heat, logits)
    shape_error = tf.reduce_sum(tf.abs(outputs["shape"] - grid[..., 1:]), axis=-1)
    shape_loss = tf.where(heat > 0.3, heat * shape_error, 0.0)
    return tf.reduce_sum(heat_loss + 0.1 * shape_loss) / BATCH


def fit_detector(
    network: keras.Model, crops: CropMaker, steps: int, on_step: Callable[[float], None]
) -> None:
    """Train in place, and pass each step's loss to `on_step`."""
    warmup = max(1, min(300, steps // 10))
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, 0.005, warmup_target=PEAK_LEARNING_RATE, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.03)
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])

    @tf.function
    def step(pixels: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = _loss(network(tf.cast(pixels, tf.float32) * PIXEL_SCALE, training=True), grid)
        optimizer.apply(tape.gradient(loss, network.trainable_weights), network.trainable_weights)
        return loss

    def batches() -> Iterator[tuple[NDArray[np.int8], NDArray[np.float32]]]:
        return (make_batch(crops) for _ in range(steps))

    signature = (
        tf.TensorSpec((BATCH, None, None, 6), tf.int8),
        tf.TensorSpec((BATCH, None, None, 4)),
    )
    for pixels, grid in tf.data.Dataset.from_generator(
        batches, output_signature=signature
    ).prefetch(2):
        on_step(float(step(pixels, grid)))
