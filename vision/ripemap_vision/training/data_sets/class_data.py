"""Read and check a classifier's pictures, and split them into training, validation and test.

All of this is done before training starts, so that a mistake in the data shows at once.
"""

import hashlib
import re
import warnings
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ripemap_common.errors import RipemapError
from ripemap_common.files import name_of
from ripemap_vision.training.data_sets.array_files import read_array_files
from ripemap_vision.training.data_sets.class_folders import ClassesBy, list_classes
from ripemap_vision.training.data_sets.examples import Example, OnSkip, summarise_files
from ripemap_vision.training.data_sets.split_names import Split
from ripemap_vision.training.data_sets.splitting import (
    copies_among,
    group_keys,
    groups_of,
    hold_out,
    without_leaks,
)

MOST_CLASSES = 1000


class ClassData(NamedTuple):
    """A classifier's pictures, split into parts that share no picture."""

    classes: list[str]
    training: list[Example]
    validation: list[Example]
    test: list[Example]
    """Empty unless the data came with a test part. It is only scored, and chooses nothing."""
    digest: str
    """A hash of all the pictures and labels, which tells whether a checkpoint is of this data."""


def load_classes(
    data: Sequence[Path], by: ClassesBy | None, group: re.Pattern | None, seed: int, on_skip: OnSkip
) -> ClassData:
    """Read a data set of class folders, rated pictures or arrays, and split it.

    A tenth is held out if the data has no validation part. Copies of a picture, and pictures whose
    names share a match of `group`, stay on one side.
    """
    where = ", ".join(map(str, data))
    if missing := [path for path in data if not path.exists()]:
        raise RipemapError(f"{missing[0]}: no such file or folder")
    expected: set[str] = set()
    thumbnails: dict[str, NDArray[np.uint8]] = {}
    if not (splits := read_array_files(data[0]) if len(data) == 1 else None):
        splits, expected, thumbnails = _read_folders(data, by, on_skip)
    examples = splits["train"]
    classes = sorted({example.label for example in examples}, key=_natural_order)
    _check_classes(where, classes, expected | {e.label for s in splits.values() for e in s})
    validation, test = splits.get("val", []), splits.get("test", [])
    every, count = examples + validation + test, len(examples)
    names, labels = [e.name for e in every], [e.label for e in every]
    fingerprints = [_fingerprint(example) for example in every]
    digest = hashlib.sha256(repr((labels, fingerprints)).encode()).hexdigest()
    pairs = copies_among(np.array([thumbnails[name] for name in names])) if thumbnails else None
    groups = groups_of(fingerprints, group_keys(names, group), pairs=pairs)
    _warn_of_conflicts(every, groups_of(fingerprints))
    side = np.repeat([0, 1, 2], [count, len(validation), len(test)])
    # A test picture must be new to validation too, which a classifier's head learns from.
    validation, test = (
        list(compress(every, without_leaks(names, groups, side == n, side < n, on_skip)))
        for n in (1, 2)
    )
    if not validation:
        held_out = hold_out(labels[:count], groups[:count], seed)
        examples, validation = (
            list(compress(examples, ~held_out)),
            list(compress(examples, held_out)),
        )
    if unscored := sorted(set(classes) - {example.label for example in test or validation}):
        warnings.warn(
            f"No picture of {', '.join(unscored)} was held out for scoring, so the scores do not "
            "show how well the model knows such pictures.",
            stacklevel=1,
        )
    return ClassData(classes, examples, validation, test, digest)


def _read_folders(
    data: Sequence[Path], by: ClassesBy | None, on_skip: OnSkip
) -> tuple[dict[Split, list[Example]], set[str], dict[str, NDArray[np.uint8]]]:
    """Give the examples of each split, the classes that must have some, and the thumbnails."""
    listed, expected = list_classes(data, by, on_skip)
    readable = summarise_files([each.path for each in listed], on_skip)
    splits: dict[Split, list[Example]] = {"train": []}
    for path, label, split in listed:
        if path in readable:
            splits.setdefault(split, []).append(Example(name_of(path), label, path.absolute()))
    return (
        splits,
        expected,
        {name_of(path): summary.thumbnail for path, summary in readable.items()},
    )


def _check_classes(where: str, classes: list[str], expected: set[str]) -> None:
    if empty := sorted(expected - set(classes)):
        raise RipemapError(
            f"{where}: the class {empty[0]} is empty, with no usable picture to train on; "
            "add some, or remove its folder"
        )
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if classes else "no classes"
        raise RipemapError(
            f"{where}: has {found}; give at least two, as a folder of pictures for each or as "
            "pictures with different star ratings"
        )
    if len(classes) > MOST_CLASSES:
        raise RipemapError(f"{where}: has {len(classes):,} classes; the limit is {MOST_CLASSES:,}")


def _fingerprint(example: Example) -> str:
    source = example.source
    return hashlib.sha256(
        source.read_bytes() if isinstance(source, Path) else source.data
    ).hexdigest()


def _warn_of_conflicts(examples: list[Example], same: NDArray[np.intp]) -> None:
    """Warn of the first picture that is filed in two classes."""
    first: dict[int, Example] = {}
    for example, group in zip(examples, same.tolist(), strict=True):
        if (other := first.setdefault(group, example)).label != example.label:
            warnings.warn(
                f"{other.name} and {example.name} are one picture in two classes; keep one. "
                "There may be more.",
                stacklevel=1,
            )
            return


def _natural_order(label: str) -> list[tuple[int, str]]:
    """Give a sort key by which cat2 comes before cat10."""
    return [(int(n or 0), text) for text, n in re.findall(r"(\D*)(\d{0,18})", label)]
