"""List the files in a source: a file, folder or fsspec URL that the user names."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import is_hidden, name_of, walk
from ripemap_producers.file_access import FileStream, UnreadableError, read_errors, read_file
from ripemap_producers.urls import filesystem_of, is_url, url_errors, url_of, without_login

MOST_NAMED = 10
# These are the names under which stores give a file's version or its time of change.
CHANGE_KEYS = ("ETag", "etag", "mtime", "LastModified", "updated", "last_modified", "created")


class SourceFile(NamedTuple):
    """One file to be sent, on this machine or at a URL."""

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
        """Say whether a local file has changed since it was listed.

        A bucket shows only whole files, so it is not asked again.
        """
        return isinstance(self.place, Path) and _version_of(self.place) != self.version

    def read(self) -> bytes:
        return read_file(self.place)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the file for reading.

        If a read fails, `UnreadableError` takes the place of whatever the reader raised.
        """
        with io.BufferedReader(file := FileStream(self.place)) as stream:
            try:
                yield stream
            finally:
                file.check()


class Listing(NamedTuple):
    """The files that were found in one source, and what could not be listed."""

    entries: list[SourceFile]
    unlisted: dict[str, str]
    """Why each folder within it could not be listed, by name."""
    broken_links: list[str]
    """A notice for each."""


def list_source(source: str, suffixes: tuple[str, ...]) -> Listing:
    """List a named file, or those files within a folder that have one of the suffixes."""
    if is_url(source := source.removeprefix("file://")):
        return Listing(_list_url(source, suffixes), {}, [])
    path, listing = Path(source), Listing([], {}, [])
    try:
        path.stat()
    except OSError as error:
        cause = "no such file or folder" if isinstance(error, FileNotFoundError) else error.strerror
        raise RipemapError(f"{path}: {cause}") from error

    def note(folder: Path, error: OSError) -> None:
        try:
            with read_errors(folder):
                raise error
        except UnreadableError as explained:
            listing.unlisted[name_of(folder)] = str(explained)

    files = walk(path, suffixes, listing.broken_links.append, note) if path.is_dir() else [path]
    listing.entries.extend(SourceFile(file, _version_of(file)) for file in files)
    return listing


def some_names(names: Sequence[str]) -> str:
    """Name the first few, and count the rest."""
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _version_of(file: Path) -> str:
    """Give a file's size and modification time as text, or "" if they cannot be read."""
    with suppress(OSError):
        return f"{(status := file.stat()).st_size} {status.st_mtime_ns}"
    return ""


def _list_url(url: str, suffixes: tuple[str, ...]) -> list[SourceFile]:
    try:
        with url_errors(url):
            filesystem, root = filesystem_of(url)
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
        entries.append(SourceFile(_joined(url, within), f"{details.get('size')} {changed}"))
    return entries


def _joined(url: str, within: str) -> str:
    """Add a relative path to a URL.

    In a chain such as zip://flight::s3://farm/all.zip, it is added to the first link.
    """
    first, separator, rest = url.partition("::")
    return f"{first}{'' if first.endswith('/') or not within else '/'}{within}{separator}{rest}"


def sibling(entry: SourceFile, suffix: str) -> SourceFile | None:
    """Find the file beside this one with the same stem and that suffix, in any letter case."""
    folder, name = os.path.split(entry.place)
    wanted = Path(name).stem.lower() + suffix
    if isinstance(entry.place, Path):
        with read_errors(entry.place):
            beside = [SourceFile(path) for path in sorted(entry.place.parent.iterdir())]
    else:
        beside = _list_url(folder, (suffix,))
    same = (e for e in beside if os.path.split(e.place)[0] == folder)
    return next((e for e in same if os.path.split(e.place)[1].lower() == wanted), None)
