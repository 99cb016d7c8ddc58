"""Run a detector over files on all cores. It needs no Spark, so it starts at once."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from ripemap_app.models import model_of_kind
from ripemap_app.runtime.native_logs import native_output_to
from ripemap_common.cores import core_count
from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, find_pictures, name_of, read_picture_file
from ripemap_schemas.tags.kind import kind_by_name, not_searched
from ripemap_schemas.tags.reading import JPEG_START, read_tags
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector, Fruit
from ripemap_vision.false_colour import kind_by_pixels
from ripemap_vision.model_file import read_model
from ripemap_vision.runners import model_faults


def detect_pictures(
    places: Sequence[Path], model: str, fruit_px: float | None = None
) -> Iterator[tuple[str, Fruit | str]]:
    """Give each picture's name, with its fruit or the reason why it was not searched.

    `places` are pictures or folders. Raises at the end if no picture was usable.
    """
    paths, any_usable = find_pictures(places, PICTURE_SUFFIXES), False
    results = _detect_files(paths, model_of_kind(model, "detector"), fruit_px)
    for path, found in zip(paths, results, strict=True):
        any_usable |= not isinstance(found, str)
        yield name_of(path), found
    if not any_usable:
        raise RipemapError("no picture was usable")


def _detect_files(
    paths: Sequence[Path], model: Path, fruit_px: float | None
) -> Iterator[Fruit | str]:
    """Search the files on a pool of threads, each with a detector, and keep their order."""
    idle: SimpleQueue[Detector] = SimpleQueue()
    count = min(core_count(), len(paths))
    name = (model_file := read_model(model)).card.name
    with native_output_to("detect.log"), model_faults(name):
        for _ in range(count):
            detector = Detector(model_file)
            # LiteRT announces itself at its first picture.
            detector.find(DecodedImage.of_pixels(np.zeros((16, 16, 3), np.uint8)))
            idle.put(detector)

    def detect(path: Path) -> Fruit | str:
        detector = idle.get()
        try:
            with model_faults(name):
                return _search(detector, path, fruit_px)
        except BadPhotoError as error:
            return str(error)
        finally:
            idle.put(detector)

    threads = ThreadPoolExecutor(count)
    try:
        yield from threads.map(detect, paths)
    finally:
        threads.shutdown(cancel_futures=True)


def _search(detector: Detector, path: Path, fruit_px: float | None) -> Fruit | str:
    data = read_picture_file(path)
    tags = read_tags(io.BytesIO(data)) if data.startswith(JPEG_START) else None
    kind = (tags.kind if tags else None) or kind_by_name(path.name)
    if kind and not detector.can_search(kind):
        return not_searched(kind)
    picture = DecodedImage(data, tags)
    # The colours are checked last, because the detector's decode serves for that too.
    fruit = detector.find(picture, fruit_px)
    kind = kind_by_pixels(picture)
    return not_searched(kind) if kind and not detector.can_search(kind) else fruit
