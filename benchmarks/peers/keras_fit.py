"""Train LeNet-5 by plain Keras `fit` on all cores, with no augmenting.

Prints an epoch's seconds.
"""

import os
import sys
import time

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import keras
import numpy as np

from ripemap_vision.training.networks.classifier import lenet5
from ripemap_vision.training.recipes.classifier import LARGEST_BATCH

mnist = np.load(sys.argv[1])
digits, labels = mnist["x_train"][:54_000, ..., None] / np.float32(255), mnist["y_train"][:54_000]
network = lenet5((28, 28, 1), 10)
network.compile("adamw", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
network.fit(digits, labels, LARGEST_BATCH, verbose=0)
started = time.perf_counter()
network.fit(digits, labels, LARGEST_BATCH, epochs=2, verbose=0)
print((time.perf_counter() - started) / 2)
