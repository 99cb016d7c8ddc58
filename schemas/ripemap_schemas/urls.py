"""Files in buckets and at other fsspec URLs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from ripemap_schemas.errors import BadPhotoError, RipemapError, UnreachableError
from ripemap_schemas.files import TOO_LARGE
from ripemap_schemas.limits import MAX_PHOTO_BYTES


def is_url(text: str) -> bool:
    return re.match(r"[a-zA-Z][\w+.-]+(://|::)", text) is not None


def without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url)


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
    """Only a missing file is the photo's fault; anything else may pass, so nothing is dropped."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        if isinstance(error.__cause__, ConnectionError | TimeoutError):
            raise UnreachableError(f"{without_login(url)}: {error.__cause__}") from error
        raise BadPhotoError("cannot be read: no such file") from error
    except PermissionError as error:
        raise BadPhotoError(f"cannot be read: {error}") from error
    except (RipemapError, MemoryError):
        raise
    except Exception as error:
        # Each file system has errors of its own.
        raise UnreachableError(f"{without_login(url)}: {error}") from error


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
