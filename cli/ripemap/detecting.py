"""Run a detector over files on all cores. It needs no Spark, so it starts at once."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from ripemap.quiet import native_output_to
from ripemap_schemas.cores import core_count
from ripemap_schemas.errors import BadPhotoError
from ripemap_schemas.files import read_picture_file
from ripemap_vision.detector import Detector, Fruit
from ripemap_vision.model_file import read_model
from ripemap_vision.picture import Picture


def detect_files(
    paths: Sequence[Path], model: Path, fruit_px: float | None
) -> Iterator[Fruit | str]:
    """For each file in order, its fruit or the reason why it could not be read."""
    idle: SimpleQueue[Detector] = SimpleQueue()
    count = min(core_count(), len(paths))
    with native_output_to("detect.log"):
        for _ in range(count):
            detector = Detector(read_model(model))
            # LiteRT announces itself at its first picture.
            detector.find(Picture.of_pixels(np.zeros((16, 16, 3), np.uint8)))
            idle.put(detector)

    def detect(path: Path) -> Fruit | str:
        detector = idle.get()
        try:
            return detector.find(Picture(read_picture_file(path)), fruit_px)
        except BadPhotoError as error:
            return str(error)
        finally:
            idle.put(detector)

    threads = ThreadPoolExecutor(count)
    try:
        yield from threads.map(detect, paths)
    finally:
        threads.shutdown(cancel_futures=True)
