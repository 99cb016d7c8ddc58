"""Label files in Daft, with its own decode and resize and Ripemap's int8 graph.

Prints photos a second.
"""

import os
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile

os.environ["DO_NOT_TRACK"] = "true"

import daft
import numpy as np
from daft.functions import decode_image, download, resize

FOLDER, MODEL, CORES, RUNTIME = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]


def in_litert(graph: bytes) -> Callable[[np.ndarray], np.ndarray]:
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(model_content=graph, num_threads=1).get_signature_runner()
    (name,) = run.get_input_details()
    return lambda batch: run(**{name: batch})["scores"]


def in_openvino(graph: bytes) -> Callable[[np.ndarray], np.ndarray]:
    sys.modules["openvino.tools.ovc"] = None  # It would report its use.
    import openvino

    with NamedTemporaryFile(suffix=".tflite") as file:
        Path(file.name).write_bytes(graph)
        settings = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        run = openvino.Core().compile_model(file.name, "CPU", settings)
    scores = next(output for output in run.outputs if output.shape[-1] == 1000)
    return lambda batch: run(batch)[scores]


@daft.cls(max_concurrency=CORES, use_process=True)
class Inception:
    def __init__(self, model: str, runtime: str) -> None:
        load = in_openvino if runtime == "OpenVINO" else in_litert
        self.run = load(zipfile.ZipFile(model).read("model.tflite"))

    @daft.method(return_dtype=daft.DataType.list(daft.DataType.int64()))
    def top_five(self, pixels: np.ndarray) -> list[int]:
        return np.argsort(-self.run(pixels[None].astype(np.float32))[0])[:5].tolist()


def main() -> None:
    daft.set_runner_native()
    files = daft.from_glob_path(f"{FOLDER}/*").into_batches(4)
    pixels = resize(decode_image(download(daft.col("path")), mode="RGB"), 299, 299)
    rows = files.select(Inception(MODEL, RUNTIME).top_five(pixels)).iter_rows()
    times = [time.perf_counter() for _ in rows]
    # Less the first tenth, in which it starts.
    start = len(times) // 10
    print((len(times) - 1 - start) / (times[-1] - times[start]))


if __name__ == "__main__":
    main()
