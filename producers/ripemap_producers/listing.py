"""The files that a user names, on this machine or at fsspec URLs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ripemap_schemas.errors import BadPhotoError, RipemapError
from ripemap_schemas.files import is_hidden, name_of, read_picture_file, walk
from ripemap_schemas.urls import filesystem_of, is_url, read_url, url_errors, url_of, without_login

TAG_BYTES = 2**17
CHANGE_KEYS = ("ETag", "etag", "mtime", "LastModified", "updated", "last_modified", "created")


class Entry(NamedTuple):
    place: Path | str
    """A path, or a URL."""
    version: str = ""
    """Differs once the file has changed."""

    @property
    def name(self) -> str:
        return name_of(self.place) if isinstance(self.place, Path) else without_login(self.place)

    @property
    def url(self) -> str:
        return url_of(self.place) if isinstance(self.place, Path) else self.name

    def has_changed(self) -> bool:
        """A bucket shows only whole files, and is not asked again."""
        return isinstance(self.place, Path) and _version_of(self.place) != self.version

    def read(self) -> bytes:
        return (
            read_picture_file(self.place) if isinstance(self.place, Path) else read_url(self.place)
        )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if isinstance(self.place, str):
            filesystem, path = filesystem_of(self.place)
            with url_errors(self.place), filesystem.open(path, block_size=TAG_BYTES) as remote:
                yield remote
            return
        try:
            with self.place.open("rb") as stream:
                yield stream
        except OSError as error:
            raise BadPhotoError(f"cannot be read: {error.strerror}") from error


def list_entries(source: str, suffixes: tuple[str, ...]) -> list[Entry]:
    """A named file as it is, or those within a folder that have such a suffix."""
    if is_url(source):
        return _list_url(source, suffixes)
    if not (path := Path(source)).exists():
        raise RipemapError(f"{path}: no such file or folder")
    files = walk(path, suffixes) if path.is_dir() else [path]
    return [Entry(file, _version_of(file)) for file in files]


def _version_of(file: Path) -> str:
    with suppress(OSError):
        return f"{(status := file.stat()).st_size} {status.st_mtime_ns}"
    return ""


def _list_url(url: str, suffixes: tuple[str, ...]) -> list[Entry]:
    filesystem, root = filesystem_of(url)
    try:
        with url_errors(url):
            found = filesystem.find(root, detail=True)
    except BadPhotoError as error:
        raise RipemapError(f"{without_login(url)}: {error}") from error
    entries = []
    for path, details in sorted(found.items()):
        within = path.removeprefix(root).strip("/")
        if within and (
            not within.lower().endswith(suffixes) or any(map(is_hidden, within.split("/")))
        ):
            continue
        changed = next((details[key] for key in CHANGE_KEYS if key in details), "")
        entries.append(Entry(_joined(url, within), f"{details.get('size')} {changed}"))
    return entries


def _joined(url: str, within: str) -> str:
    """In a chain such as zip://flight::s3://farm/all.zip, the first link is the path."""
    first, separator, rest = url.partition("::")
    return f"{first}{'' if first.endswith('/') or not within else '/'}{within}{separator}{rest}"


def sibling(entry: Entry, suffix: str) -> Entry | None:
    """The file of the same name with that suffix, in any letter case."""
    folder, name = os.path.split(entry.place)
    wanted = Path(name).stem.lower() + suffix
    if isinstance(entry.place, Path):
        beside = [Entry(path) for path in sorted(entry.place.parent.iterdir())]
    else:
        beside = _list_url(folder, (suffix,))
    same = (e for e in beside if os.path.split(e.place)[0] == folder)
    return next((e for e in same if os.path.split(e.place)[1].lower() == wanted), None)
