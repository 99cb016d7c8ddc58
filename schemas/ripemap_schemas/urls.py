"""Files in buckets and at other fsspec URLs."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ripemap_schemas.errors import BadPhotoError, RipemapError, UnreachableError
from ripemap_schemas.files import TOO_LARGE, name_of
from ripemap_schemas.limits import MAX_PHOTO_BYTES

TRY_AGAIN_STATUSES = (408, 429)
LASTING_ERRORS = (
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
    ValueError,
)
LASTING_NUMBERS = (errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL)


def is_url(text: str) -> bool:
    return re.match(r"[a-zA-Z][\w+.-]+(://|::)", text) is not None


def without_login(url: str) -> str:
    """Less its password and, on the web, its query, which may be a signature."""
    return re.sub(r"(?<=://)[^/:]*:[^/]*@", "", re.sub(r"^(https?://[^?]*)\?.*", r"\1", url))


def url_of(path: Path) -> str:
    return f"file://{name_of(Path(os.path.normpath(path.absolute())))}"


def filesystem_of(url: str) -> tuple[Any, str]:
    """The file system, and the path within it."""
    from fsspec.core import url_to_fs

    # A redirect could lead out from under a prefix that was allowed.
    options = {"allow_redirects": False} if url.startswith("http") else {}
    try:
        return url_to_fs(url, use_listings_cache=False, **options)
    except (ImportError, ValueError) as error:
        raise RipemapError(f"{without_login(url)}: {error}") from error


@contextmanager
def url_errors(url: str) -> Iterator[None]:
    """Only what is sure to last is the photo's fault, so that an outage drops nothing."""
    try:
        yield
    except (RipemapError, MemoryError):
        raise
    except Exception as error:
        if not _is_for_good(error, url):
            raise UnreachableError(f"{without_login(url)}: {error.__cause__ or error}") from error
        cause = "no such file" if isinstance(error, FileNotFoundError) else str(error)[:200]
        raise BadPhotoError(f"cannot be read: {cause}") from error


def _is_for_good(error: Exception, url: str) -> bool:
    if url.startswith("http"):
        # fsspec calls any failure on the web a missing file, and gives the real one as its cause.
        cause = error.__cause__ or error
        status = getattr(cause, "status", 0)
        return isinstance(cause, ValueError | FileNotFoundError) or (
            400 <= status < 500 and status not in TRY_AGAIN_STATUSES
        )
    return isinstance(error, LASTING_ERRORS) or getattr(error, "errno", 0) in LASTING_NUMBERS


def read_url(url: str) -> bytes:
    filesystem, path = filesystem_of(url)
    with url_errors(url), filesystem.open(path, cache_type="none") as file:
        data = file.read(MAX_PHOTO_BYTES + 1)
    if len(data) > MAX_PHOTO_BYTES:
        raise BadPhotoError(TOO_LARGE)
    return data


def is_under(url: str, prefixes: Sequence[str]) -> bool:
    """Whether it lies in one of those folders, with no way out of it.

    >>> [is_under(f"s3://farm{end}", ["s3://farm"]) for end in ("/a.jpg", "x/a.jpg", "/../a.jpg")]
    [True, False, False]
    """
    escapes = re.search(r"::|[\x00-\x1f]|[/\\]\.\.([/\\?#;]|$)", unquote(url))
    return not escapes and any(url.startswith(f"{prefix.rstrip('/')}/") for prefix in prefixes)


def check_mounted(prefixes: Sequence[str]) -> None:
    """A share that is not mounted looks like a folder of missing files."""
    for folder in (Path(p.removeprefix("file://")) for p in prefixes if p.startswith("file://")):
        if not (folder.is_dir() and any(folder.iterdir())):
            raise UnreachableError(f"{folder}: is missing or empty; is it mounted?")
