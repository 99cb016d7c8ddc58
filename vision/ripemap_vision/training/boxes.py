"""Pictures with boxed fruit, and how detections are scored against them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from ripemap_schemas.errors import BadPhotoError, RipemapError
from ripemap_schemas.files import read_picture_file
from ripemap_schemas.yolo import labelled_pictures
from ripemap_vision.detector import Detector
from ripemap_vision.picture import Picture

# Larger fruit is of no use to the detector, so pictures are kept no larger than this needs.
LARGEST_KEPT_FRUIT_PX = 40


@dataclass(frozen=True)
class BoxedPicture:
    pixels: NDArray[np.uint8]
    boxes: NDArray[np.float32]
    """Rows of (centre x, centre y, width, height) in pixels."""
    usual_fruit_px: float
    """The median box width of the picture's data set."""

    @property
    def fruit(self) -> NDArray[np.float32]:
        """Rows of (x, y, radius)."""
        return np.column_stack([self.boxes[:, :2], self.boxes[:, 2:].sum(axis=1) / 4])


class DataSet(NamedTuple):
    name: str
    training: list[BoxedPicture]
    validation: list[BoxedPicture]


def load_data_set(folder: Path, on_skip: Callable[[str], None]) -> DataSet:
    training = load_split(folder, "train", on_skip)
    if not training:
        raise RipemapError(
            f"{folder}: no training picture has a box; "
            "put pictures in images/train, and a .txt of the same name for each in labels/train"
        )
    return DataSet(folder.resolve().name, training, load_split(folder, "val", on_skip))


def load_split(
    folder: Path, split: Literal["train", "val"], on_skip: Callable[[str], None]
) -> list[BoxedPicture]:
    """Empty if the split has no boxes. A broken picture is passed to `on_skip` with its reason."""
    listed = labelled_pictures(folder, split)
    loaded, widths = [], []
    for path, shares in listed:
        try:
            picture = Picture(read_picture_file(path))
            boxes = np.array(shares, np.float32).reshape(-1, 4) * (
                (picture.width, picture.height) * 2
            )
            picture.decode(1 / 8)
        except BadPhotoError as error:
            on_skip(f"{path}: {error}")
        else:
            loaded.append((path, boxes))
            widths += boxes[:, 2].tolist()
    if not widths:
        return []
    usual_px = float(np.median(widths))
    scale = min(1, LARGEST_KEPT_FRUIT_PX / usual_px)
    return [
        BoxedPicture(
            Picture(path.read_bytes()).scaled(scale),
            (boxes * scale).astype(np.float32),
            usual_px * scale,
        )
        for path, boxes in loaded
    ]


def score_detector(detector: Detector, pictures: Sequence[BoxedPicture]) -> dict[str, float]:
    return _scores(_detect(detector, pictures), pictures)


def best_threshold(detector: Detector, pictures: Sequence[BoxedPicture]) -> float:
    found = _detect(detector, pictures)
    candidates = np.arange(detector.card.threshold, 0.8, 0.02).round(2).tolist()
    return max(candidates, key=lambda t: _scores([f[f[:, 3] >= t] for f in found], pictures)["f1"])


def _detect(detector: Detector, pictures: Sequence[BoxedPicture]) -> list[NDArray[np.float64]]:
    return [detector.find(Picture.of_pixels(p.pixels), p.usual_fruit_px) for p in pictures]


def _scores(
    found: Sequence[NDArray[np.float64]], pictures: Sequence[BoxedPicture]
) -> dict[str, float]:
    hits = sum(count_hits(fruit, p.boxes) for fruit, p in zip(found, pictures, strict=True))
    claimed, labelled = sum(map(len, found)), sum(len(p.boxes) for p in pictures)
    return {
        "precision": round(hits / max(claimed, 1), 4),
        "recall": round(hits / max(labelled, 1), 4),
        "f1": round(2 * hits / max(claimed + labelled, 1), 4),
    }


def count_hits(centres: NDArray[np.floating], boxes: NDArray[np.floating]) -> int:
    """How many centres lie inside a box, each box taking at most one."""
    inside = (np.abs(centres[:, None, :2] - boxes[:, :2]) <= boxes[:, 2:] / 2).all(axis=2)
    return int((maximum_bipartite_matching(csr_array(inside)) >= 0).sum()) if inside.any() else 0
