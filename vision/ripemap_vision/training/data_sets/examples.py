"""Describe the pictures to learn from, and check that each can be decoded before training."""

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

# A thumbnail's side, and the least size at which a picture is decoded to make it.
THUMBNAIL_PX, DECODED_PX = 8, 256
OnSkip = Callable[[str, str], None]
"""A callback that is told the name of each picture that is left out, and why."""


class Example(NamedTuple):
    """One picture and its class."""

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


class PictureSummary(NamedTuple):
    """What checking and splitting need of a picture: its upright (width, height) and its looks."""

    size: tuple[int, int]
    thumbnail: NDArray[np.uint8]
    digest: str
    """A hash of the file, to find copies that are too plain to be known by their thumbnails."""


def _summarise(content: bytes) -> PictureSummary:
    picture = DecodedImage(content)
    # Halvings drop odd rows, which would make a resized copy look different.
    pixels = picture.decode(DECODED_PX / min(picture.width, picture.height))
    thumbnail = cv2.resize(pixels, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    return PictureSummary(
        (picture.width, picture.height), thumbnail, hashlib.sha256(content).hexdigest()
    )


def summarise_files(paths: Sequence[Path], on_skip: OnSkip) -> dict[Path, PictureSummary]:
    """Decode and summarise each picture. Damaged ones go to `on_skip`, and are left out."""

    def summary_or_fault(path: Path) -> PictureSummary | str:
        try:
            return _summarise(read_picture_file(path))
        except BadPhotoError as error:
            return str(error)

    summaries = in_parallel(summary_or_fault, paths)
    readable = {}
    for path, found in zip(paths, summaries, strict=True):
        if isinstance(found, str):
            on_skip(name_of(path), found)
        else:
            readable[path] = found
    return readable
