"""Sliced YOLO11n in ONNX Runtime, one process a core. Prints photos a second.

It is given every advantage: no merging of boxes, no Kafka and no store.
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime

TILE_PX, STEP_PX, PHOTOS_PER_CORE = 640, 512, 5


@cache
def session(model: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    cv2.setNumThreads(1)
    return onnxruntime.InferenceSession(model, options)


def starts(side: int) -> list[int]:
    return [*range(0, side - TILE_PX, STEP_PX), side - TILE_PX]


def detect(model: str, path: Path) -> None:
    pixels = cv2.imread(str(path))
    for top in starts(pixels.shape[0]):
        for left in starts(pixels.shape[1]):
            tile = cv2.dnn.blobFromImage(
                pixels[top : top + TILE_PX, left : left + TILE_PX], 1 / 255, swapRB=True
            )
            np.flatnonzero(session(model).run(None, {"images": tile})[0][0, 4:].max(axis=0) > 0.25)


def main() -> None:
    os.environ["YOLO_OFFLINE"] = "true"
    os.environ["YOLO_AUTOINSTALL"] = "false"
    from ultralytics import YOLO

    cores = int(sys.argv[2])
    paths = sorted(Path(sys.argv[1]).resolve().rglob("*.JPG"))[: PHOTOS_PER_CORE * cores]
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        os.chdir(scratch)
        models = [
            str(Path(YOLO("yolo11n.yaml").export(format="onnx", imgsz=TILE_PX)).resolve())
        ] * len(paths)
        list(pool.map(detect, models, paths[:cores]))
        started = time.perf_counter()
        list(pool.map(detect, models, paths))
        print(len(paths) / (time.perf_counter() - started))


if __name__ == "__main__":
    main()
