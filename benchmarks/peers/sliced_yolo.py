"""Run YOLO11n on overlapping tiles, one process a core. Prints photos a second in each form.

It is given every advantage: no merging of boxes, no Kafka and no store.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
# Without it, OpenVINO and NNCF report nothing.
sys.modules["openvino_telemetry"] = None

import cv2  # noqa: E402
import numpy as np  # noqa: E402

TILE_PX, STEP_PX, PHOTOS_PER_CORE = 640, 512, 4
FORMS = {
    "ONNX Runtime, float": "float.onnx",
    "OpenVINO, float": "float.xml",
    "OpenVINO, int8": "int8.xml",
}


@cache
def network(file: str) -> Callable[[np.ndarray], np.ndarray]:
    cv2.setNumThreads(1)
    if file.endswith(".onnx"):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(file, options)
        return lambda tile: session.run(None, {"images": tile})[0]
    import openvino

    compiled = openvino.compile_model(
        file, "CPU", {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    )
    return lambda tile: compiled(tile, share_outputs=True)[0]


def tiles(path: Path) -> list[np.ndarray]:
    """Cut a photo into overlapping tiles, as the network takes them."""
    pixels = cv2.imread(str(path))
    tops, lefts = (
        [*range(0, side - TILE_PX, STEP_PX), side - TILE_PX] for side in pixels.shape[:2]
    )
    return [
        cv2.dnn.blobFromImage(
            pixels[top : top + TILE_PX, left : left + TILE_PX], 1 / 255, swapRB=True
        )
        for top in tops
        for left in lefts
    ]


def detect(file: str, path: Path) -> None:
    for tile in tiles(path):
        np.flatnonzero(network(file)(tile)[0, 4:].max(axis=0) > 0.25)


def export(sample: Path) -> None:
    """Write an untrained YOLO11n in each of the `FORMS`. The sample calibrates the int8 one."""
    import nncf
    import openvino
    from ultralytics import YOLO

    Path(YOLO("yolo11n.yaml").export(format="onnx", imgsz=TILE_PX)).rename("float.onnx")
    model = openvino.Core().read_model("float.onnx")
    openvino.save_model(model, "float.xml")
    samples = nncf.Dataset(tiles(sample)[:4])
    quantised = nncf.quantize(model, samples, preset=nncf.QuantizationPreset.MIXED, subset_size=4)
    openvino.save_model(quantised, "int8.xml")


def main() -> None:
    cores, rates = int(sys.argv[2]), {}
    paths = sorted(Path(sys.argv[1]).resolve().rglob("*.JPG"))[: PHOTOS_PER_CORE * cores]
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        os.chdir(scratch)
        export(paths[0])
        for form, file in FORMS.items():
            work = partial(detect, str(Path(file).resolve()))
            list(pool.map(work, paths[:cores]))
            started = time.perf_counter()
            list(pool.map(work, paths))
            rates[form] = len(paths) / (time.perf_counter() - started)
    print(f"\n{json.dumps(rates)}")


if __name__ == "__main__":
    main()
