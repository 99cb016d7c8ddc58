"""Run the built-in networks as Keras graphs: in batches, in half precision, on a GPU."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from safetensors.numpy import load_file

from ripemap_vision.fruit_grid import PIXEL_SCALE
from ripemap_vision.model_file import ModelFile
from ripemap_vision.runners import Runner, runner_of
from ripemap_vision.training.networks.detector import build_detector
from ripemap_vision.training.networks.inception import build_inception

# A batch stops growing at this many input values, to bound the GPU's memory. It is a judgement, and
# untested on a GPU.
BATCH_VALUES = 160_000_000
Outputs = dict[str, NDArray[np.float32]]


def gpu_runner_of(model: ModelFile, inception_weights: Path | None) -> Runner:
    """Make a runner that uses the GPU for a detector, or for a classifier built on Inception.

    A network that was trained from scratch is small, and stays on the CPU.
    """
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    if model.card.kind == "detector":
        return KerasRunner(lambda: build_detector(model.weights), PIXEL_SCALE)
    if model.is_on_inception and inception_weights:
        return KerasRunner(lambda: build_inception(load_file(inception_weights)), 1.0)
    return runner_of(model.graph)


class KerasRunner:
    """A runner that gathers the calls of many threads into batches for one Keras network.

    Each thread decodes a photo and calls `run`. Those that are waiting form the next batch.
    """

    def __init__(self, build: Callable[[], keras.Model], scale: float) -> None:
        usual = keras.config.dtype_policy()
        keras.config.set_dtype_policy("mixed_float16")
        try:
            network = build()
        finally:
            keras.config.set_dtype_policy(usual)
        self.shape = tuple(side or -1 for side in network.input_shape[1:])
        self._infer = tf.function(
            lambda batch: network(tf.cast(batch, tf.float16) * scale), reduce_retracing=True
        )
        self._waiting: SimpleQueue[tuple[NDArray, Future[Outputs]]] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def run(self, pixels: NDArray) -> Outputs:
        answer: Future[Outputs] = Future()
        self._waiting.put((pixels, answer))
        return answer.result()

    def _serve(self) -> None:
        while True:
            calls = [self._waiting.get()]
            while not self._waiting.empty() and sum(p.size for p, _ in calls) < BATCH_VALUES:
                calls.append(self._waiting.get())
            for shape in {pixels.shape for pixels, _ in calls}:
                self._answer([call for call in calls if call[0].shape == shape])

    def _answer(self, calls: list[tuple[NDArray, "Future[Outputs]"]]) -> None:
        try:
            found = self._infer(np.stack([pixels for pixels, _ in calls]))
            outputs = {name: tf.cast(values, tf.float32).numpy() for name, values in found.items()}
        except Exception as error:
            for _, answer in calls:
                # The machine's fault and not the photo's, so that the photo waits in Kafka.
                answer.set_exception(MemoryError(f"the GPU failed: {error}"))
            return
        for number, (_, answer) in enumerate(calls):
            answer.set_result({name: values[number] for name, values in outputs.items()})
