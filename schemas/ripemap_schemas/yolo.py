"""Find the pictures of a YOLO data set, and read their boxes."""

import warnings
from pathlib import Path

from ripemap_schemas.errors import RipemapError
from ripemap_schemas.files import PICTURE_SUFFIXES, find_pictures, subfolders
from ripemap_schemas.splits import SPLIT_WORDS, Split, split_of
from ripemap_schemas.tables import read_text

Box = tuple[float, float, float, float]
"""Centre x, centre y, width and height, as shares of the picture."""


def find_data_sets(folder: Path) -> list[Path]:
    """`folder` if it is a data set, else the data sets directly within it."""
    if not folder.is_dir():
        raise RipemapError(f"{folder}: no such folder")
    inner = subfolders(folder)
    names = {path.name.lower() for path in inner}
    marks = {"images", "annotations", *SPLIT_WORDS}
    if names & marks or not inner or any(folder.glob("*.json")) or (folder / "obj.names").exists():
        return [folder]
    return [found for path in inner for found in find_data_sets(path)]


def labelled_pictures(data_set: Path, split: Split) -> list[tuple[Path, list[Box]]]:
    """Works with images/train and train/images alike.

    Pictures in no named split are for training.
    """
    found, unlabelled = [], []
    for path in find_pictures([data_set], PICTURE_SUFFIXES):
        parts = path.relative_to(data_set).parts
        if split_of(Path(*parts[:-1])) == split:
            labels = data_set.joinpath(*("labels" if p.lower() == "images" else p for p in parts))
            found.append((path, read_boxes(labels := labels.with_suffix(".txt"))))
            unlabelled += [labels] * (not labels.exists())
    if unlabelled:
        warnings.warn(
            f"{len(unlabelled):,} of {len(found):,} pictures have no label file, such as "
            f"{unlabelled[0]}, and count as having no fruit",
            stacklevel=1,
        )
    return found


def read_boxes(path: Path) -> list[Box]:
    """Every class counts as fruit, and an outline as its box. No file means no fruit."""
    boxes = []
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else [], 1):
        if not line.strip():
            continue
        try:
            box = _box([float(word) for word in line.split()[1:]])
        except ValueError:
            raise RipemapError(
                f"{path}, line {number}: expected `class x y width height`"
            ) from None
        if not all(0 <= value <= 1.01 for value in box):
            raise RipemapError(
                f"{path}, line {number}: the box lies outside its picture; "
                "YOLO gives shares of the width and height, from 0 to 1"
            )
        if min(box[2:]) > 0:
            boxes.append(box)
    return boxes


def _box(values: list[float]) -> Box:
    if len(values) < 6 or len(values) % 2:
        x, y, width, height = values[:4] if len(values) == 5 else values
        return x, y, width, height
    xs, ys = values[::2], values[1::2]
    return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)
