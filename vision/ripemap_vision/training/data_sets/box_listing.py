"""List the pictures of YOLO and COCO data sets, with their boxes and the boxes' classes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_common.errors import RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, find_pictures
from ripemap_vision.training.data_sets.coco import CocoImage, PixelBox, read_coco
from ripemap_vision.training.data_sets.examples import OnSkip
from ripemap_vision.training.data_sets.split_names import Split, split_of
from ripemap_vision.training.data_sets.yolo import (
    find_data_sets,
    labelled_pictures,
    read_class_names,
)

Boxes = NDArray[np.float32]
"""Rows of (centre x, centre y, width, height)."""


class ListedPicture(NamedTuple):
    """A picture and its boxes as a data set lists them, before the picture is opened."""

    path: Path
    split: Split
    boxes: Boxes
    """In the units of `frame`, or in the picture's pixels if there is none."""
    classes: list[str]
    """The name of each box's class."""
    frame: tuple[float, float] | None = (1, 1)
    """The picture's width and height as the labels have them, which for YOLO is (1, 1)."""

    def with_only(self, classes: Collection[str]) -> "ListedPicture":
        """Give a copy that has only the boxes of `classes`."""
        kept = np.array([name in classes for name in self.classes], bool)
        return self._replace(boxes=self.boxes[kept], classes=list(compress(self.classes, kept)))


Listing = dict[Path, list[ListedPicture]]
"""The pictures of each data set."""


def list_boxes(data: Sequence[Path], on_skip: OnSkip) -> Listing:
    """List the training and validation pictures. None of them is opened yet."""
    listing = {}
    for given in data:
        for data_set in [given] if given.is_file() else find_data_sets(given):
            named_split = _named_split(data_set) if len(data) > 1 else None
            if named_split != "test":
                listed = _list_coco(data_set, on_skip) or _list_yolo(data_set)
                listing[data_set] = [
                    each._replace(split=named_split or each.split) for each in listed
                ]
    return listing


def classes_in(listing: Listing) -> set[str]:
    """Return the names of the classes that have a box."""
    return {name for listed in listing.values() for each in listed for name in each.classes}


def _named_split(data_set: Path) -> Split | None:
    """Give the split that a path such as export/valid names, unless that is training."""
    named = Path(*data_set.resolve().parts[-2 if data_set.is_file() else -1 :])
    return split if (split := split_of(named)) != "train" else None


def _list_yolo(folder: Path) -> list[ListedPicture]:
    if folder.is_file():
        raise RipemapError(f"{folder}: not COCO JSON; for YOLO, give the data set's folder")
    names = read_class_names(folder)
    return [
        ListedPicture(
            path,
            split,
            np.array([box[:4] for box in boxes], np.float32).reshape(-1, 4),
            [names.get(box.number, box.number) for box in boxes],
        )
        for split in ("train", "val")
        for path, boxes in labelled_pictures(folder, split)
    ]


def _list_coco(data: Path, on_skip: OnSkip) -> list[ListedPicture]:
    """List the pictures of the COCO files at or under `data`, or none if it has no such file."""
    root = data if data.is_dir() else data.parent
    if root.name.lower() == "annotations":
        root = root.parent
    files = sorted(data.rglob("[!.]*.[jJ][sS][oO][nN]")) if data.is_dir() else [data]
    if not (cocos := {f: c for f in files if f.suffix.lower() == ".json" and (c := read_coco(f))}):
        return []
    by_name = defaultdict(list)
    for path in find_pictures([root], PICTURE_SUFFIXES):
        by_name[path.name.casefold()].append(path)
    listed = {}
    for file, images in cocos.items():
        split = split_of(file.relative_to(root)) if data.is_dir() else "train"
        uses = Counter(image.relative_path.name.casefold() for image, _ in images)
        for image, boxes in images if split != "test" else ():
            named = by_name[base := image.relative_path.name.casefold()]
            if uses[base] > 1:
                # With several of one name, only the folders tell which is meant.
                named = [
                    path for path in named if path.parent.name == image.relative_path.parent.name
                ]
            if found := _find(image, file, split, named, root):
                frame = (image.width, image.height) if image.width and image.height else None
                classes = [box.category for box in boxes]
                listed[found] = ListedPicture(found, split, _centred(boxes), classes, frame)
            else:
                on_skip(image.file_name, f"is listed in {file}, but is not under {root}")
    if not listed:
        raise RipemapError(f"{root}: holds none of the pictures that {min(cocos)} lists")
    return list(listed.values())


def _find(image: CocoImage, file: Path, split: Split, found: list[Path], root: Path) -> Path | None:
    """Choose which of the files `found` a COCO entry means.

    Tools disagree on what `file_name` is relative to, so the best match of that name wins.
    """

    def fit(path: Path) -> tuple[bool, ...]:
        whole_name = path.parts[-len(image.relative_path.parts) :] == image.relative_path.parts
        return whole_name, split_of(path.relative_to(root)) == split, file.parent in path.parents

    best = sorted(found, key=fit, reverse=True)
    if len(best) > 1 and fit(best[0]) == fit(best[1]):
        raise RipemapError(f"{file}: {image.file_name} could be {best[0]} or {best[1]}; move one")
    return next(iter(best), None)


def _centred(boxes: list[PixelBox]) -> Boxes:
    """Convert COCO's (left, top, width, height) to boxes given by their centres."""
    corners = np.array([box[:4] for box in boxes], np.float32).reshape(-1, 4)
    return np.column_stack([corners[:, :2] + corners[:, 2:] / 2, corners[:, 2:]])
