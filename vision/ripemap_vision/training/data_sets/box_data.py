"""Check a detector's pictures and boxes, and split them into training and validation.

All of this is done before training starts, so that a mistake in the data shows at once.
"""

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
    ListedPicture,
    Listing,
    classes_in,
    list_boxes,
)
from ripemap_vision.training.data_sets.examples import OnSkip, PictureSummary, summarise_files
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
    """A loaded picture with its boxes, in the pixels of `pixels`."""

    pixels: Pixels
    boxes: Boxes
    usual_fruit_px: float
    data_set: str

    @property
    def fruit(self) -> NDArray[np.float32]:
        """The boxes as circles, in rows of (x, y, radius)."""
        return np.column_stack([self.boxes[:, :2], self.boxes[:, 2:].sum(axis=1) / 4])


class BoxedFile(NamedTuple):
    """A picture that is not yet loaded, with its boxes in its upright pixels."""

    name: str
    path: Path
    boxes: Boxes = np.empty((0, 4), np.float32)
    usual_fruit_px: float = LARGEST_KEPT_FRUIT_PX
    """The median box width of its data set."""
    data_set: str = ""
    """The name of its data set, which is empty for a photo of ground with no fruit."""

    def load(self) -> BoxedPicture:
        """Decode the picture, shrunk if its fruit is larger than the detector needs."""
        scale = min(1, LARGEST_KEPT_FRUIT_PX / self.usual_fruit_px)
        pixels = DecodedImage(read_picture_file(self.path)).scaled(scale)
        return BoxedPicture(pixels, self.boxes * scale, self.usual_fruit_px * scale, self.data_set)


class BoxData(NamedTuple):
    """A detector's pictures, split into those to learn from and those to score on."""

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

    A tenth is held out of each data set that has no validation pictures. Folders such as
    export/train and export/valid count as one data set.
    """
    files, splits, summarised = [], [], []
    for data_set, listed in listing.items():
        summaries = summarise_files([each.path for each in listed], on_skip)
        readable = [each.with_only(classes) for each in listed if each.path in summaries]
        if (present := classes_in({data_set: listed})) and present.isdisjoint(classes):
            raise RipemapError(
                f"{data_set}: has boxes only of {', '.join(sorted(present))}, which this detector "
                "does not learn; leave it out, or name the classes to learn with --class"
            )
        files += _files_of(data_set, readable, summaries)
        splits += [each.split for each in readable]
        summarised += [summaries[each.path] for each in readable]
    names, sets = [f.name for f in files], np.array([f.data_set for f in files])
    held_out, boxed = np.array(splits) == "val", np.array([len(f.boxes) > 0 for f in files], bool)
    if not (boxed & ~held_out).any() or (held_out.any() and not (boxed & held_out).any()):
        raise RipemapError(
            f"{next(iter(listing), 'the data')}: "
            f"no {'validation' if (boxed & ~held_out).any() else 'training'} {NO_BOX}"
        )
    groups = groups_of(
        group_keys(names, group),
        [summary.digest for summary in summarised],
        pairs=copies_among(np.array([summary.thumbnail for summary in summarised])),
    )
    training, scored = ~held_out, without_leaks(names, groups, held_out, ~held_out, on_skip)
    if (unsplit := boxed & training & ~np.isin(sets, sets[scored & boxed])).any():
        chosen = hold_out(sets[unsplit].tolist(), groups[unsplit], seed)
        drawn = training & np.isin(groups, groups[unsplit][chosen])
        training, scored = training & ~drawn, scored | drawn
    return BoxData(list(compress(files, training)), list(compress(files, scored)))


def load_ground(folders: Sequence[Path], on_skip: OnSkip) -> list[BoxedFile]:
    """List the readable photos of fruit-free ground, which serve as negative examples."""
    readable = summarise_files(find_pictures(folders, PICTURE_SUFFIXES), on_skip)
    return [BoxedFile(name_of(path), path.absolute()) for path in readable]


def _in_pixels(labelled: ListedPicture, size: tuple[int, int]) -> Boxes:
    """Convert a picture's boxes to its pixels, and refuse them if they do not fit it."""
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
    data_set: Path, listed: list[ListedPicture], summaries: dict[Path, PictureSummary]
) -> list[BoxedFile]:
    """Make the records of one data set's pictures, with its name and its median box width."""
    boxes = [_in_pixels(each, summaries[each.path].size) for each in listed]
    if not any(map(len, boxes)):
        raise RipemapError(f"{data_set}: no {NO_BOX}")
    usual_px = float(np.median(np.concatenate(boxes)[:, 2]))
    if usual_px < 2:
        raise RipemapError(f"{data_set}: the boxes are under 2 px wide; COCO gives them in pixels")
    folders = (data_set.resolve().parent if data_set.is_file() else data_set.resolve()).parts
    name = next(part for part in folders[::-1] if part.lower() not in (*SPLIT_WORDS, "annotations"))
    return [
        BoxedFile(name_of(each.path), each.path.absolute(), its_boxes, usual_px, name)
        for each, its_boxes in zip(listed, boxes, strict=True)
    ]
