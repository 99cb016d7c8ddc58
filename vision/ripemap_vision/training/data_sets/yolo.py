"""Find the pictures of a YOLO data set, and read their boxes."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from ripemap_common.errors import RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, find_pictures, is_hidden, subfolders
from ripemap_common.sheets.tables import read_text
from ripemap_vision.training.data_sets.split_names import SPLIT_WORDS, Split, split_of

# As Darknet and CVAT, LabelImg and Label Studio, and Roboflow call a list of one name a line.
NAME_LISTS = "*.names", "classes.txt", "_darknet.labels"


class Box(NamedTuple):
    """A box's centre and size, as shares of the picture, and the number of its class."""

    x: float
    y: float
    width: float
    height: float
    number: str


def find_data_sets(folder: Path) -> list[Path]:
    """Give `folder` if it is a data set, and otherwise the data sets within it."""
    if not folder.is_dir():
        raise RipemapError(f"{folder}: no such folder")
    inner = subfolders(folder)
    names = {path.name.lower() for path in inner}
    marks = {"images", "annotations", *SPLIT_WORDS}
    if names & marks or not inner or any(folder.glob("*.json")) or (folder / "obj.names").exists():
        return [folder]
    return [found for path in inner for found in find_data_sets(path)]


def labelled_pictures(data_set: Path, split: Split) -> list[tuple[Path, list[Box]]]:
    """List the pictures of one split, each with its boxes.

    Both images/train and train/images are understood. Pictures in no named split are for training.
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


def read_textures(
    folder: Path,
) -> Iterator[list[tuple[Path, list[tuple[float, float, float, float]]]]]:
    """List each data set in `folder` for the simulator: its pictures, with boxes but no classes.

    A set gives its validation pictures, which the detector has not learnt from, if it has any.
    """
    for data_set in find_data_sets(folder):
        pictures = labelled_pictures(data_set, "val") or labelled_pictures(data_set, "train")
        yield [(path, [box[:4] for box in boxes]) for path, boxes in pictures]


def read_class_names(data_set: Path) -> dict[str, str]:
    """Return the classes' names by their numbers, or none if no file gives them."""
    folders = [data_set]
    if data_set.resolve().name.lower() in SPLIT_WORDS:
        folders.append(data_set.resolve().parent)
    for folder in folders:
        for path in sorted(folder.glob("[!.]*.[yY]*[mM][lL]")):
            if names := _names_in_yaml(path):
                return names
        for path in (found for name in NAME_LISTS for found in sorted(folder.rglob(name))):
            if not is_hidden(path.name):
                lines = read_text(path).strip().splitlines()
                return {str(number): line.strip() for number, line in enumerate(lines)}
    return {}


def _names_in_yaml(path: Path) -> dict[str, str]:
    try:
        # This loader leaves all values as text, so that a class called "no" keeps its name.
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise RipemapError(f"{path}: not valid YAML ({cause})") from error
    names = content.get("names") if isinstance(content, dict) else None
    if isinstance(names, str):
        names = [names] if names else []
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names or ()))
    if not all(isinstance(name, str) for _, name in pairs):
        raise RipemapError(f"{path}: `names` must list the classes, as in [apple, trunk]")
    return {str(number): name.strip() for number, name in pairs}


def read_boxes(path: Path) -> list[Box]:
    """Read a label file. An outline counts as its box, and a missing file as no boxes."""
    boxes = []
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else [], 1):
        if not line.strip():
            continue
        try:
            kind, *values = line.split()
            box = _box([float(word) for word in values])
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
            boxes.append(Box(*box, _class_number(kind)))
    return boxes


def _class_number(word: str) -> str:
    """Normalise a class's number, which NumPy writes as 1.000e+00. A name is kept as it is."""
    try:
        return f"{float(word):g}"
    except ValueError:
        return word


def _box(values: list[float]) -> tuple[float, float, float, float]:
    """Give the box of a label's numbers: a box, a box with a score, or an outline."""
    if len(values) < 6 or len(values) % 2:
        x, y, width, height = values[:4] if len(values) == 5 else values
        return x, y, width, height
    xs, ys = values[::2], values[1::2]
    return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)
