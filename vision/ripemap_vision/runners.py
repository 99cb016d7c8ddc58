"""Run a model's graph on one core, by the quickest means that this machine has."""

import os
import sys
import threading
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from ripemap_common.errors import blamed_on


class Runner(Protocol):
    """Something that runs a model's graph on one picture at a time."""

    shape: tuple[int, ...]
    """The shape of one input, with -1 where any size will do."""

    def run(self, pixels: NDArray) -> dict[str, NDArray[np.float32]]:
        """Run the graph on one input, of the graph's own type, and give its outputs by name."""


def model_faults(name: str) -> AbstractContextManager[None]:
    """Raise any exception in loading or running a model as an `ExaminingError` that names it."""
    return blamed_on(
        f"the model {name}",
        "Make or fetch that model again, or choose another with --model. If it ran on a GPU, "
        "try --device cpu.",
    )


def runner_of(graph: bytes) -> Runner:
    """Make the quickest runner for a LiteRT graph: OpenVINO if installed and int8, else LiteRT.

    On x86-64, OpenVINO runs int8 convolutions in about half of LiteRT's time.
    """
    litert = LiteRtRunner(graph)
    return OpenVinoRunner(graph, litert) if litert.is_int8 and find_spec("openvino") else litert


class LiteRtRunner:
    """A runner that uses LiteRT's interpreter. Threads that share it take turns."""

    def __init__(self, graph: bytes) -> None:
        self._interpreter = Interpreter(model_content=graph, num_threads=1)
        (self._input,) = self._interpreter.get_input_details()
        self.outputs = self._interpreter.get_signature_runner().get_output_details()
        self.shape = tuple(self._input["shape_signature"][1:].tolist())
        # Weights are centred on zero, so only an int8 activation has an offset.
        self.is_int8 = any(t["quantization"][1] for t in self._interpreter.get_tensor_details())
        self._allocated: tuple[int, ...] = ()
        self._busy = threading.Lock()

    def run(self, pixels: NDArray) -> dict[str, NDArray[np.float32]]:
        with self._busy:
            return self._run(pixels)

    def _run(self, pixels: NDArray) -> dict[str, NDArray[np.float32]]:
        if pixels.shape != self._allocated:
            self._interpreter.resize_tensor_input(self._input["index"], (1, *pixels.shape))
            self._interpreter.allocate_tensors()
            self._allocated = pixels.shape
        self._interpreter.tensor(self._input["index"])()[0] = pixels
        self._interpreter.invoke()
        return {
            name: _dequantized(self._interpreter.get_tensor(output["index"])[0], output)
            for name, output in self.outputs.items()
        }


class OpenVinoRunner:
    """A runner that uses OpenVINO. It takes the graph's shapes and names from a LiteRT runner."""

    def __init__(self, graph: bytes, described_by: LiteRtRunner) -> None:
        # Its model converter would report its use to Intel as it is imported; Ripemap needs none.
        sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
        import openvino

        self.shape, self._outputs = described_by.shape, described_by.outputs
        core = openvino.Core()
        with TemporaryDirectory() as folder:
            (file := Path(folder, "model.tflite")).write_bytes(graph)
            model = core.read_model(file)
            settings = {
                "INFERENCE_NUM_THREADS": 1,
                "ENABLE_CPU_PINNING": False,
                "INFERENCE_PRECISION_HINT": "f32",
                # Each picture size has kernels of its own, and by default 5,000 are kept.
                "CPU_RUNTIME_CACHE_CAPACITY": 128,
            }
            self._request = core.compile_model(model, "CPU", settings).create_infer_request()

    def run(self, pixels: NDArray) -> dict[str, NDArray[np.float32]]:
        found = self._request.infer([pixels[None]], share_inputs=True, share_outputs=True)
        return {
            name: _dequantized(found[output["name"]][0], output)
            for name, output in self._outputs.items()
        }


def _dequantized(values: NDArray, output: dict[str, Any]) -> NDArray[np.float32]:
    """Convert an output to float32, undoing its quantization if it is int8."""
    step, zero = output["quantization"]
    real = values.astype(np.float32)
    if values.dtype == np.int8:
        real -= np.float32(zero)
        real *= np.float32(step)
    return real
