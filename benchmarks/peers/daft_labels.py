"""Daft from files, with its own decode and resize and Ripemap's int8 graph.

Prints photos a second.
"""

import os
import sys
import time
import zipfile

os.environ["DO_NOT_TRACK"] = "true"

import daft
import numpy as np
from daft.functions import decode_image, download, resize

FOLDER, MODEL, CORES = sys.argv[1], sys.argv[2], int(sys.argv[3])


@daft.cls(max_concurrency=CORES, use_process=True)
class Inception:
    def __init__(self, model: str) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self.graph = Interpreter(
            model_content=zipfile.ZipFile(model).read("model.tflite"), num_threads=1
        )
        self.run = self.graph.get_signature_runner()
        (self.input,) = self.run.get_input_details()

    @daft.method(return_dtype=daft.DataType.list(daft.DataType.int64()))
    def top_five(self, pixels: np.ndarray) -> list[int]:
        scores = self.run(**{self.input: pixels[None].astype(np.float32)})["scores"][0]
        return np.argsort(-scores)[:5].tolist()


def main() -> None:
    daft.set_runner_native()
    files = daft.from_glob_path(f"{FOLDER}/*").into_batches(4)
    pixels = resize(decode_image(download(daft.col("path")), mode="RGB"), 299, 299)
    rows = files.select(Inception(MODEL).top_five(pixels)).iter_rows()
    times = [time.perf_counter() for _ in rows]
    # Less the first tenth, in which it starts.
    start = len(times) // 10
    print((len(times) - 1 - start) / (times[-1] - times[start]))


if __name__ == "__main__":
    main()
