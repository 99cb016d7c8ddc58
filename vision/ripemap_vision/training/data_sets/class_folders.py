"""Tell each picture's class from its folder, or from its star rating."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ripemap_common.errors import RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, find_pictures, name_of, subfolders
from ripemap_vision.training.data_sets.examples import OnSkip
from ripemap_vision.training.data_sets.ratings import class_of_rating, stars_of
from ripemap_vision.training.data_sets.split_names import SPLIT_WORDS, Split

ClassesBy = Literal["folder", "rating"]
RATING_CLASSES = {class_of_rating(stars) for stars in range(1, 6)}


# Fewer rated pictures than this are taken to be favourites, and not a grading. A judgement.
LEAST_RATED = 6


class ClassifiedFile(NamedTuple):
    """A picture's file, with its class and its split."""

    path: Path
    label: str
    split: Split = "train"


def list_classes(
    data: Sequence[Path], by: ClassesBy | None, on_skip: OnSkip
) -> tuple[list[ClassifiedFile], set[str]]:
    """List the pictures with their classes, and name the classes that must have pictures.

    One folder in `data` holds a folder for each class. Several folders are a class each.
    """
    pictures = find_pictures(data, PICTURE_SUFFIXES)
    folders = _class_folders(data)
    filed = [
        ClassifiedFile(path, *folders[parent])
        for path in pictures
        if (parent := next((p for p in path.parents if p in folders), None))
    ]
    classes = {label for label, _ in folders.values()}
    stars = {} if by == "folder" else {path: stars_of(path) for path in pictures}
    rated = [
        ClassifiedFile(path, class_of_rating(n), _split_by_folder(path, data))
        for path, n in stars.items()
        if n
    ]
    if (by or _infer_classes_by(data[0], filed, rated)) == "rating":
        listed, classes, reason = rated, set(), "has no rating of 1 to 5 stars"
    else:
        listed, reason = filed, "is in no class's folder"
    for path in sorted(set(pictures) - {each.path for each in listed}):
        on_skip(name_of(path), reason)
    # `sort-by-rating` makes all five folders, used or not.
    return listed, classes - RATING_CLASSES


def _split_by_folder(path: Path, data: Sequence[Path]) -> Split:
    top = next(
        path.relative_to(folder).parts[:-1] for folder in data if path.is_relative_to(folder)
    )
    return SPLIT_WORDS.get(top[0].lower(), "train") if top else "train"


def _class_folders(data: Sequence[Path]) -> dict[Path, tuple[str, Split]]:
    """Give the class and the split of each folder that stands for a class."""
    folders = subfolders(data[0]) if len(data) == 1 and data[0].is_dir() else data
    splits = [SPLIT_WORDS.get(folder.name.lower()) for folder in folders]
    if "train" in splits and any(
        subfolders(f) for f, split in zip(folders, splits, strict=True) if split
    ):
        return {
            inner: (name_of(Path(inner.name)), split or "train")
            for folder, split in zip(folders, splits, strict=True)
            for inner in (subfolders(folder) if split else ())
        }
    return {f: (name_of(Path(f.absolute().name)), "train") for f in folders if f.is_dir()}


def _infer_classes_by(
    data: Path, filed: list[ClassifiedFile], rated: list[ClassifiedFile]
) -> ClassesBy:
    """Decide whether folders or ratings are the classes, and raise if it could be either."""
    if len({each.label for each in filed} - SPLIT_WORDS.keys()) < 2:
        return "rating" if rated else "folder"
    stars = {each.path: each.label for each in rated}
    pairs = {(each.label, stars[each.path]) for each in filed if each.path in stars}
    grades = set(stars.values())
    sorted_already = {each.label for each in filed} <= RATING_CLASSES
    if sorted_already or len(grades) < 2 or len(rated) < LEAST_RATED:
        return "folder"
    if len(pairs) == len(grades) == len({folder for folder, _ in pairs}):
        return "folder"
    # Folders of days or trees hold mixed grades, and so might folders of varieties.
    raise RipemapError(
        f"{data}: its pictures have both folders and ratings, which differ; "
        "say which are the classes with --by rating or --by folder"
    )
