"""Pictures with boxed fruit, from YOLO or COCO: read, checked and split before any long work."""

import re
from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_common.errors import RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, find_pictures, name_of, read_picture_file
from ripemap_vision.decoding import DecodedImage, Pixels
from ripemap_vision.training.data_sets.box_listing import (
    Boxes,
    Labelled,
    Listing,
    classes_in,
    list_boxes,
)
from ripemap_vision.training.data_sets.examples import Glance, OnSkip, glance_at_files
from ripemap_vision.training.data_sets.split_names import SPLIT_WORDS
from ripemap_vision.training.data_sets.splitting import (
    copies_among,
    group_keys,
    groups_of,
    hold_out,
    without_leaks,
)

# Larger fruit is of no use to the detector, so pictures are kept no larger than this needs.
LARGEST_KEPT_FRUIT_PX = 40
NO_BOX = (
    "picture has a box; put pictures in images/train or images/val, and a .txt of the same "
    "name for each in labels/train or labels/val, or give COCO JSON"
)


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
        pixels = DecodedImage(read_picture_file(self.path)).scaled(scale)
        return BoxedPicture(pixels, self.boxes * scale, self.usual_fruit_px * scale, self.data_set)


class BoxData(NamedTuple):
    training: list[BoxedFile]
    validation: list[BoxedFile]


def load_boxes(
    data: Sequence[Path], group: re.Pattern | None, seed: int, on_skip: OnSkip
) -> BoxData:
    """List and split data sets, with the boxes of every class."""
    listing = list_boxes(data, on_skip)
    return split_boxes(listing, classes_in(listing), group, seed, on_skip)


def split_boxes(
    listing: Listing, classes: Collection[str], group: re.Pattern | None, seed: int, on_skip: OnSkip
) -> BoxData:
    """Check the pictures, and split them with the boxes of `classes`.

    A set without a validation part gives up a tenth, unless another argument is that part.
    """
    files, splits, seen = [], [], []
    for data_set, listed in listing.items():
        glances = glance_at_files([each.path for each in listed], on_skip)
        whole = [each.with_only(classes) for each in listed if each.path in glances]
        if (own := classes_in({data_set: listed})) and own.isdisjoint(classes):
            raise RipemapError(
                f"{data_set}: has boxes only of {', '.join(sorted(own))}, which this detector does "
                "not learn; leave it out, or name the classes to learn with --class"
            )
        files += _files_of(data_set, whole, glances)
        splits += [each.split for each in whole]
        seen += [glances[each.path] for each in whole]
    names, sets = [f.name for f in files], np.array([f.data_set for f in files])
    held, boxed = np.array(splits) == "val", np.array([len(f.boxes) > 0 for f in files], bool)
    if not (boxed & ~held).any() or (held.any() and not (boxed & held).any()):
        raise RipemapError(
            f"{next(iter(listing), 'the data')}: "
            f"no {'validation' if (boxed & ~held).any() else 'training'} {NO_BOX}"
        )
    groups = groups_of(
        group_keys(names, group),
        [glance.digest for glance in seen],
        pairs=copies_among(np.array([glance.thumbnail for glance in seen])),
    )
    training, scored = ~held, without_leaks(names, groups, held, ~held, on_skip)
    if (unsplit := boxed & training & ~np.isin(sets, sets[scored & boxed])).any():
        chosen = hold_out(sets[unsplit].tolist(), groups[unsplit], seed)
        drawn = training & np.isin(groups, groups[unsplit][chosen])
        training, scored = training & ~drawn, scored | drawn
    return BoxData(list(compress(files, training)), list(compress(files, scored)))


def load_ground(folders: Sequence[Path], on_skip: OnSkip) -> list[BoxedFile]:
    whole = glance_at_files(find_pictures(folders, PICTURE_SUFFIXES), on_skip)
    return [BoxedFile(name_of(path), path.absolute()) for path in whole]


def _in_pixels(labelled: Labelled, size: tuple[int, int]) -> Boxes:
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
    data_set: Path, listed: list[Labelled], glances: dict[Path, Glance]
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
