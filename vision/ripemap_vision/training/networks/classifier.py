"""Build the networks that `train` fits to classes: LeNet-5, or the user's own Keras model."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

from ripemap_common.errors import RipemapError


def lenet5(shape: tuple[int, ...], classes: int) -> keras.Model:
    """Build LeNet-5, with ReLU and max pooling as is usual now. It gives logits."""
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Conv2D(6, 5, padding="same" if shape[0] < 32 else "valid", activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(16, 5, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(120, "relu"),
            layers.Dense(84, "relu"),
            layers.Dense(classes),
        ]
    )


def load_own_network(path: Path, classes: int) -> keras.Model:
    """Load a user's Keras model, wrapped to take pixels of 0 to 255 and to give logits.

    It may scale its own input or not, and may end in a softmax or not.
    """
    try:
        own = keras.saving.load_model(path, compile=False, safe_mode=True)
        shape, width = tuple(own.input_shape[1:]), own.output_shape[1:]
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise RipemapError(
            f"{path}: not a Keras model with an Input and no Python code of its own ({cause})"
        ) from error
    if not all(isinstance(side, int) for side in shape) or (
        len(shape) < 2 or shape[2:] not in ((), (1,), (3,))
    ):
        raise RipemapError(
            f"{path}: takes an input of shape {shape}; make its Input (height, width, 1 or 3)"
        )
    if width != (classes,):
        raise RipemapError(
            f"{path}: gives an output of shape {width}; end it in Dense({classes}), "
            "with one unit for each class"
        )
    for layer in own._flatten_layers():
        if isinstance(layer, layers.BatchNormalization):
            # At Keras' usual 0.99, a short run ends before the statistics have settled.
            layer.momentum = min(layer.momentum, 0.9)
    pixels = keras.Input((*shape, 1)[:3])
    scales_itself = any(isinstance(layer, layers.Rescaling) for layer in own._flatten_layers())
    outputs = own(layers.Reshape(shape)(layers.Rescaling(1 if scales_itself else 1 / 255)(pixels)))
    sample = own(np.random.default_rng(0).random((2, *shape), np.float32))
    if np.allclose(np.sum(sample, axis=1), 1, atol=1e-3) and np.min(sample) >= 0:
        outputs = keras.ops.log(outputs + 1e-9)
    return keras.Model(pixels, outputs)
