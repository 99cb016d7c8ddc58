"""Find pictures among files and folders, read them, and replace files atomically."""

import errno
import os
import stat
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.limits import MAX_PHOTO_BYTES

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".mpo")
PICTURE_SUFFIXES = (*JPEG_SUFFIXES, ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
UNREAD_SUFFIXES = (
    *(".heic", ".heif", ".hif", ".avif", ".jxl"),
    *(".dng", ".raw", ".arw", ".sr2", ".srf", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".raf"),
    *(".orf", ".rw2", ".rwl", ".pef", ".srw", ".x3f", ".gpr", ".iiq", ".3fr", ".fff"),
)
"""What cameras save in place of a JPEG or beside one, and Ripemap does not read."""
BROKEN_LINK_ERRORS = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
SYSTEM_FOLDERS = {"__macosx", "$recycle.bin", "system volume information", "@eadir", "lost+found"}
TOO_LARGE = f"too large: the limit is {MAX_PHOTO_BYTES // 2**20} MB"


def find_pictures(paths: Iterable[Path], suffixes: tuple[str, ...] = JPEG_SUFFIXES) -> list[Path]:
    """List the named files, and the files with such a suffix within the named folders."""
    paths = list(paths)
    if missing := [path for path in paths if not path.exists()]:
        raise RipemapError(f"{missing[0]}: no such file or folder")
    found = [file for p in paths for file in (walk(p, suffixes) if p.is_dir() else [p])]
    if not found:
        raise RipemapError(f"{', '.join(map(str, paths))}: no {' or '.join(suffixes[:2])} files")
    return found


def _stop_at(path: Path, error: OSError) -> None:
    raise RipemapError(f"{path}: {error.strerror}") from error


def walk(
    folder: Path,
    suffixes: tuple[str, ...],
    on_broken_link: Callable[[str], None] = warnings.warn,
    on_error: Callable[[Path, OSError], None] = _stop_at,
) -> Iterator[Path]:
    """Find the files with such a suffix in a folder and below it, in order of name.

    Links are followed, and no folder is listed twice. `on_broken_link` is given a notice of each
    link that leads nowhere, and `on_error` each folder or link that cannot be read.
    """
    visited: set[Path] = set()

    def within(parent: Path) -> Iterator[Path]:
        if (real := parent.resolve()) in visited:
            return
        visited.add(real)
        try:
            entries = sorted(os.scandir(parent), key=lambda entry: entry.name)
        except OSError as error:
            on_error(parent, error)
            return
        for entry in entries:
            if is_hidden(entry.name):
                continue
            try:
                is_link = entry.is_symlink()
                is_folder = stat.S_ISDIR(entry.stat().st_mode) if is_link else entry.is_dir()
            except OSError as error:
                if error.errno in BROKEN_LINK_ERRORS:
                    leads = "back to itself" if error.errno == errno.ELOOP else "to nothing"
                    on_broken_link(f"Skipped {name_of(Path(entry))}: a link that leads {leads}.")
                else:
                    on_error(Path(entry), error)
                continue
            if is_folder:
                yield from within(parent / entry.name)
            elif entry.name.lower().endswith(suffixes):
                yield parent / entry.name

    return within(folder)


def is_mounted(folder: Path) -> bool:
    """Say whether a folder can be listed and holds something, unlike one on a missing card."""
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False


def is_hidden(name: str) -> bool:
    """Say whether a name is that of a dot file, or of a folder that a system keeps for itself."""
    return name.startswith(".") or name.lower() in SYSTEM_FOLDERS


def subfolders(folder: Path) -> list[Path]:
    """List the folders directly within a folder, in order of name, but for hidden ones."""
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` once it is whole and on disk."""
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        yield (draft := Path(folder, path.name))
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)


def name_of(path: Path) -> str:
    """Give a path as the user wrote it, with any bytes that are not valid Unicode replaced."""
    return os.fsencode(path).decode(errors="replace")


def read_picture_file(path: Path) -> bytes:
    """Read a picture's bytes. Raises `BadPhotoError` if it is too large or unreadable."""
    try:
        if path.stat().st_size > MAX_PHOTO_BYTES:
            raise BadPhotoError(TOO_LARGE)
        return path.read_bytes()
    except OSError as error:
        raise BadPhotoError(f"cannot be read: {error.strerror}") from error
