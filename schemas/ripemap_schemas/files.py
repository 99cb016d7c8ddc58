"""Find the pictures among files and folders as they come off an SD card."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ripemap_schemas.errors import BadPhotoError, RipemapError
from ripemap_schemas.limits import MAX_PHOTO_BYTES

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".mpo")
PICTURE_SUFFIXES = (*JPEG_SUFFIXES, ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"}
TOO_LARGE = f"too large: the limit is {MAX_PHOTO_BYTES // 2**20} MB"


def find_pictures(paths: Iterable[Path], suffixes: tuple[str, ...] = JPEG_SUFFIXES) -> list[Path]:
    """Named files as they are, and those files within named folders that have such a suffix."""
    paths = list(paths)
    if missing := [path for path in paths if not path.exists()]:
        raise RipemapError(f"{missing[0]}: no such file or folder")
    found = [file for p in paths for file in (walk(p, suffixes) if p.is_dir() else [p])]
    if not found:
        raise RipemapError(f"{', '.join(map(str, paths))}: no {' or '.join(suffixes[:2])} files")
    return found


def walk(
    folder: Path, suffixes: tuple[str, ...], visited: set[Path] | None = None
) -> Iterator[Path]:
    visited = set() if visited is None else visited
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise RipemapError(f"{folder}: {error.strerror}") from error
    for entry in entries:
        if is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield from walk(folder / entry.name, suffixes, visited)
        elif entry.name.lower().endswith(suffixes):
            yield folder / entry.name


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_FOLDERS


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only once it is whole and on disk."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        yield (draft := Path(folder, path.name))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)


def name_of(path: Path) -> str:
    """The path as the user gave it, as valid Unicode."""
    return os.fsencode(path).decode(errors="replace")


def read_picture_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_PHOTO_BYTES:
            raise BadPhotoError(TOO_LARGE)
        return path.read_bytes()
    except OSError as error:
        raise BadPhotoError(f"cannot be read: {error.strerror}") from error
