"""One picture to learn from, and the check that a picture is whole before any training."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ripemap_common.cores import in_parallel
from ripemap_common.errors import BadPhotoError
from ripemap_common.files import name_of, read_picture_file
from ripemap_vision.decoding import DecodedImage, Pixels

THUMBNAIL_PX, DECODED_PX = 8, 256
OnSkip = Callable[[str, str], None]
"""Is given a picture's name, and why it is left out."""


class Example(NamedTuple):
    name: str
    label: str
    source: Path | Pixels
    """A file, or grey or RGB pixels."""

    def picture(self) -> DecodedImage:
        if isinstance(self.source, Path):
            return DecodedImage(read_picture_file(self.source))
        grey = self.source.ndim == 2
        return DecodedImage.of_pixels(
            cv2.cvtColor(self.source, cv2.COLOR_GRAY2RGB) if grey else self.source
        )


class Glance(NamedTuple):
    size: tuple[int, int]
    thumbnail: NDArray[np.uint8]
    digest: str
    """Of the file, to find copies that are too plain to be known by their thumbnails."""


def glance_at(content: bytes) -> Glance:
    picture = DecodedImage(content)
    # Halvings drop odd rows, which would make a resized copy look different.
    pixels = picture.decode(DECODED_PX / min(picture.width, picture.height))
    thumbnail = cv2.resize(pixels, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return Glance((picture.width, picture.height), thumbnail, hashlib.sha256(content).hexdigest())


def glance_at_files(paths: Sequence[Path], on_skip: OnSkip) -> dict[Path, Glance]:
    """Of those that are whole."""

    def glance(path: Path) -> Glance | str:
        try:
            return glance_at(read_picture_file(path))
        except BadPhotoError as error:
            return str(error)

    glances = in_parallel(glance, paths)
    whole = {}
    for path, found in zip(paths, glances, strict=True):
        if isinstance(found, str):
            on_skip(name_of(path), found)
        else:
            whole[path] = found
    return whole
