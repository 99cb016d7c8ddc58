"""Copy rated pictures into a folder for each rating."""

import filecmp
import os
import shutil
from collections import Counter
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ripemap_app.progress import SILENT, Progress
from ripemap_common.errors import RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, UNREAD_SUFFIXES, find_pictures, replacing
from ripemap_vision.training.data_sets.ratings import class_of_rating, stars_of

UNLABELLED = "unlabelled.txt"
FOLDERS = [class_of_rating(stars) for stars in range(1, 6)]


class SortResult(NamedTuple):
    counts: dict[str, int]
    """How many pictures went into each folder."""
    unlabelled: list[Path]
    unread: list[Path]
    """RAW and HEIC files, which are sorted but cannot be trained on."""
    left_over: list[Path]
    """In the rating folders already, and not copies of these pictures as they are rated now."""


def sort_pictures(photos: Path, out: Path, progress: Progress = SILENT) -> SortResult:
    """Copy each rated picture to its rating's folder in `out`, and list the others there.

    They are copies, not links, so that editing one never changes its original.
    """
    pictures = _pictures_to_sort(photos, out)
    for name in FOLDERS:
        (out / name).mkdir(parents=True, exist_ok=True)
    copies: set[Path] = set()
    tried: Counter[str] = Counter()
    unlabelled = []
    with progress.counting("Sorted", len(pictures)) as report:
        for done, picture in enumerate(pictures, 1):
            if stars := stars_of(picture):
                copies.add(_copy(picture, out / class_of_rating(stars), tried, copies))
            else:
                unlabelled.append(picture)
            report(done)
    with replacing(out / UNLABELLED) as draft:
        draft.write_bytes(b"".join(os.fsencode(path) + b"\n" for path in unlabelled))
    counts = Counter(path.parent.name for path in copies)
    present = {path for name in FOLDERS for path in (out / name).glob("[!.]*")}
    unread = [path for path in pictures if path.suffix.lower() in UNREAD_SUFFIXES]
    return SortResult(
        {name: counts[name] for name in FOLDERS}, unlabelled, unread, sorted(present - copies)
    )


def _pictures_to_sort(photos: Path, out: Path) -> list[Path]:
    folders = {(out / name).resolve() for name in FOLDERS}
    # Raw files are rated by their sidecars, and sorted like the rest.
    found = find_pictures([photos], PICTURE_SUFFIXES + UNREAD_SUFFIXES)
    if not (found := [path for path in found if folders.isdisjoint(path.resolve().parents)]):
        raise RipemapError(f"{photos}: holds no pictures outside the folders that are written")
    return found


def _copy(picture: Path, folder: Path, tried: Counter[str], taken: set[Path]) -> Path:
    """Copy a picture under the first name that is free, or that holds it from an earlier run."""
    key = str(folder / picture.name).casefold()
    for number in count(tried[key] + 1):
        target = folder / f"{picture.stem}{f'-{number}' * (number > 1)}{picture.suffix}"
        if not target.exists():
            with replacing(target) as draft:
                shutil.copy2(picture, draft)
            break
        if target not in taken and filecmp.cmp(picture, target, shallow=False):
            break
    tried[key] = number
    return target
