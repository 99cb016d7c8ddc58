"""Pictures with boxed fruit, from YOLO or COCO: read, checked and split before any long work."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_schemas.coco import CocoImage, PixelBox, read_coco
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.files import PICTURE_SUFFIXES, find_pictures, name_of, read_picture_file
from ripemap_schemas.splits import SPLIT_WORDS, Split, split_of
from ripemap_schemas.yolo import find_data_sets, labelled_pictures
from ripemap_vision.picture import Picture, Pixels
from ripemap_vision.training.examples import Glance, OnSkip, glance_at_files
from ripemap_vision.training.splitting import (
    copies_among,
    group_keys,
    groups_of,
    hold_out,
    warn_of_leaks,
)

# Larger fruit is of no use to the detector, so pictures are kept no larger than this needs.
LARGEST_KEPT_FRUIT_PX = 40
NO_BOX = (
    "picture has a box; put pictures in images/train or images/val, and a .txt of the same "
    "name for each in labels/train or labels/val, or give COCO JSON"
)
Boxes = NDArray[np.float32]
"""Rows of (centre x, centre y, width, height)."""


class BoxedPicture(NamedTuple):
    pixels: Pixels
    boxes: Boxes
    usual_fruit_px: float
    data_set: str

    @property
    def fruit(self) -> NDArray[np.float32]:
        """Rows of (x, y, radius)."""
        return np.column_stack([self.boxes[:, :2], self.boxes[:, 2:].sum(axis=1) / 4])


class BoxedFile(NamedTuple):
    name: str
    path: Path
    boxes: Boxes = np.empty((0, 4), np.float32)
    usual_fruit_px: float = LARGEST_KEPT_FRUIT_PX
    """The median box width of its data set."""
    data_set: str = ""
    """Empty for a photo of ground with no fruit."""

    def load(self) -> BoxedPicture:
        scale = min(1, LARGEST_KEPT_FRUIT_PX / self.usual_fruit_px)
        pixels = Picture(read_picture_file(self.path)).scaled(scale)
        return BoxedPicture(pixels, self.boxes * scale, self.usual_fruit_px * scale, self.data_set)


class BoxData(NamedTuple):
    training: list[BoxedFile]
    validation: list[BoxedFile]


class _Labelled(NamedTuple):
    path: Path
    split: Split
    boxes: Boxes
    """In shares of the picture if it has a `frame`, else in its pixels."""
    frame: tuple[float, float] | None = (1, 1)


def load_boxes(
    data: Sequence[Path], group: re.Pattern | None, seed: int, on_skip: OnSkip
) -> BoxData:
    """A set without a validation part gives up a tenth, unless another argument is that part."""
    files, splits, thumbnails = [], [], []
    for given in data:
        for data_set in [given] if given.is_file() else find_data_sets(given):
            own = _named_split(data_set) if len(data) > 1 else None
            listed = _list_coco(data_set, on_skip) or _list_yolo(data_set)
            glances = glance_at_files([each.path for each in listed], on_skip)
            whole = [each for each in listed if each.path in glances and own != "test"]
            files += _files_of(data_set, whole, glances) if whole or own != "test" else []
            splits += [own or each.split for each in whole]
            thumbnails += [glances[each.path].thumbnail for each in whole]
    names, sets = [f.name for f in files], np.array([f.data_set for f in files])
    held, boxed = np.array(splits) == "val", np.array([len(f.boxes) > 0 for f in files], bool)
    if not (boxed & ~held).any() or (held.any() and not (boxed & held).any()):
        raise RipemapError(
            f"{data[0]}: no {'validation' if (boxed & ~held).any() else 'training'} {NO_BOX}"
        )
    groups = groups_of(group_keys(names, group), pairs=copies_among(np.array(thumbnails)))
    warn_of_leaks(names, groups, held)
    if (unsplit := boxed & ~np.isin(sets, sets[held])).any():
        chosen = hold_out(sets[unsplit].tolist(), groups[unsplit], seed)
        held |= np.isin(groups, groups[unsplit][chosen])
    return BoxData(list(compress(files, ~held)), list(compress(files, held)))


def _named_split(data_set: Path) -> Split | None:
    """Of an argument such as export/valid, or annotations/instances_val.json."""
    named = Path(*data_set.resolve().parts[-2 if data_set.is_file() else -1 :])
    return split if (split := split_of(named)) != "train" else None


def load_ground(folders: Sequence[Path], on_skip: OnSkip) -> list[BoxedFile]:
    whole = glance_at_files(find_pictures(folders, PICTURE_SUFFIXES), on_skip)
    return [BoxedFile(name_of(path), path.absolute()) for path in whole]


def _list_yolo(folder: Path) -> list[_Labelled]:
    if folder.is_file():
        raise RipemapError(f"{folder}: not COCO JSON; for YOLO, give the data set's folder")
    return [
        _Labelled(path, split, np.array(boxes, np.float32).reshape(-1, 4))
        for split in ("train", "val")
        for path, boxes in labelled_pictures(folder, split)
    ]


def _list_coco(data: Path, on_skip: OnSkip) -> list[_Labelled]:
    root = data if data.is_dir() else data.parent
    if root.name.lower() == "annotations":
        root = root.parent
    files = sorted(data.rglob("[!.]*.[jJ][sS][oO][nN]")) if data.is_dir() else [data]
    if not (cocos := {f: c for f in files if f.suffix.lower() == ".json" and (c := read_coco(f))}):
        return []
    called = defaultdict(list)
    for path in find_pictures([root], PICTURE_SUFFIXES):
        called[path.name.casefold()].append(path)
    listed = {}
    for file, images in cocos.items():
        split = split_of(file.relative_to(root)) if data.is_dir() else "train"
        uses = Counter(image.relative_path.name.casefold() for image, _ in images)
        for image, boxes in images if split != "test" else ():
            named = called[base := image.relative_path.name.casefold()]
            if uses[base] > 1:
                # With several of one name, only the folders tell which is meant.
                named = [
                    path for path in named if path.parent.name == image.relative_path.parent.name
                ]
            if found := _find(image, file, split, named, root):
                frame = (image.width, image.height) if image.width and image.height else None
                listed[found] = _Labelled(found, split, _centred(boxes), frame)
            else:
                on_skip(image.file_name, f"is listed in {file}, but is not under {root}")
    if not listed:
        raise RipemapError(f"{root}: holds none of the pictures that {min(cocos)} lists")
    return list(listed.values())


def _find(image: CocoImage, file: Path, split: Split, found: list[Path], root: Path) -> Path | None:
    """Tools disagree on what `file_name` is relative to, so the best match of that name wins."""

    def fit(path: Path) -> tuple[bool, ...]:
        whole_name = path.parts[-len(image.relative_path.parts) :] == image.relative_path.parts
        return whole_name, split_of(path.relative_to(root)) == split, file.parent in path.parents

    best = sorted(found, key=fit, reverse=True)
    if len(best) > 1 and fit(best[0]) == fit(best[1]):
        raise RipemapError(f"{file}: {image.file_name} could be {best[0]} or {best[1]}; move one")
    return next(iter(best), None)


def _centred(boxes: list[PixelBox]) -> Boxes:
    corners = np.array(boxes, np.float32).reshape(-1, 4)
    return np.column_stack([corners[:, :2] + corners[:, 2:] / 2, corners[:, 2:]])


def _in_pixels(labelled: _Labelled, size: tuple[int, int]) -> Boxes:
    frame = labelled.frame or size
    boxes = labelled.boxes * np.tile(np.divide(size, frame), 2).astype(np.float32)
    if frame != (1, 1) and abs(np.log(size[0] / size[1] * frame[1] / frame[0])) > 0.03:
        raise RipemapError(
            f"{labelled.path}: is {size[0]} x {size[1]} when upright, but was labelled as "
            f"{frame[0]:g} x {frame[1]:g}; label it again the right way up"
        )
    # A fruit at the edge may be boxed whole, but not mostly beyond it.
    reach = np.abs(boxes[:, :2] - np.divide(size, 2)) + boxes[:, 2:] / 4 * (frame != (1, 1))
    if len(outside := np.flatnonzero((reach > 0.51 * np.array(size)).any(axis=1))):
        x, y = boxes[outside[0], :2]
        raise RipemapError(
            f"{labelled.path}: the box around ({x:.0f}, {y:.0f}) lies outside its picture of "
            f"{size[0]} x {size[1]}; COCO gives left, top, width and height in pixels"
        )
    return boxes


def _files_of(
    data_set: Path, listed: list[_Labelled], glances: dict[Path, Glance]
) -> list[BoxedFile]:
    boxes = [_in_pixels(each, glances[each.path].size) for each in listed]
    if not any(map(len, boxes)):
        raise RipemapError(f"{data_set}: no {NO_BOX}")
    usual_px = float(np.median(np.concatenate(boxes)[:, 2]))
    if usual_px < 2:
        raise RipemapError(f"{data_set}: the boxes are under 2 px wide; COCO gives them in pixels")
    folders = (data_set.resolve().parent if data_set.is_file() else data_set.resolve()).parts
    name = next(part for part in folders[::-1] if part.lower() not in (*SPLIT_WORDS, "annotations"))
    return [
        BoxedFile(name_of(each.path), each.path.absolute(), own, usual_px, name)
        for each, own in zip(listed, boxes, strict=True)
    ]
