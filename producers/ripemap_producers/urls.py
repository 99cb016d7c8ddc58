"""Read files in buckets and at other fsspec URLs, and tell a missing file from an outage."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ripemap_common.errors import BadPhotoError, RipemapError, UnreachableError
from ripemap_common.files import TOO_LARGE, name_of
from ripemap_common.limits import MAX_PHOTO_BYTES

NO_SUCH_FILE_STATUSES = (404, 410, 414)
NO_SUCH_FILE_ERRORS = (FileNotFoundError, IsADirectoryError, NotADirectoryError)
NO_SUCH_FILE_NUMBERS = (errno.ENAMETOOLONG, errno.ELOOP)
# S3 answers an expired token with 400.
REFUSED_KEY_STATUSES = (400, 401, 403)
LONGEST_CAUSE = 300


def is_url(text: str) -> bool:
    return re.match(r"[a-zA-Z][\w+.-]+(://|::)", text) is not None


def without_login(url: str) -> str:
    """Remove a URL's user and password and, on the web, its query, which may be a signature."""
    return re.sub(r"(?<=://)[^/:]*:[^/]*@", "", re.sub(r"^(https?://[^?]*)\?.*", r"\1", url))


def url_of(path: Path) -> str:
    return f"file://{name_of(Path(os.path.normpath(path.absolute())))}"


async def _refuse_redirect(response: Any) -> None:
    """Fail on a redirect, whose text would otherwise be read as the photo."""
    if 300 <= response.status < 400:
        raise ConnectionError(f"HTTP {response.status}: a redirect, which Ripemap does not follow")


def filesystem_of(url: str) -> tuple[Any, str]:
    """Give a URL's fsspec file system, and the path within it."""
    from fsspec.core import url_to_fs

    # A redirect could lead out from under a prefix that was allowed.
    web = {"allow_redirects": False, "raise_for_status": _refuse_redirect}
    try:
        return url_to_fs(url, use_listings_cache=False, **(web if url.startswith("http") else {}))
    except (ImportError, ValueError) as error:
        raise RipemapError(f"{without_login(url)}: {error}") from error


@contextmanager
def url_errors(url: str) -> Iterator[None]:
    """Raise `BadPhotoError` if a store that works has no such file, and else `UnreachableError`.

    A refused key, a wrong clock, a bad certificate, a missing bucket or a failing disk can all be
    put right, so the photo must wait for that.
    """
    try:
        yield
    except (RipemapError, MemoryError, ModuleNotFoundError):
        raise
    except Exception as raised:
        error = _explained(raised, url)
        if _is_no_such_file(error, url):
            raise BadPhotoError("cannot be read: no such file") from error
        # fsspec keeps each file system with its key, and would never read a new one.
        with suppress(Exception):
            filesystem_of(url)[0].clear_instance_cache()
        raise UnreachableError(f"{without_login(url)}: {_describe(error)}") from error


def _s3_answer(error: BaseException) -> dict[str, Any]:
    """Give S3's response, which s3fs keeps as an error's cause; empty for other stores."""
    response = getattr(error.__cause__ or error, "response", None)
    return response if isinstance(response, dict) else {}


def _s3_code(error: BaseException) -> str:
    return _s3_answer(error).get("Error", {}).get("Code", "")


def _status_of(error: BaseException) -> int:
    s3_status = _s3_answer(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return s3_status or getattr(error, "status", None) or 0


def _explained(error: Exception, url: str) -> BaseException:
    """Find the error that says the most about a failure."""
    if url.startswith("http"):
        # fsspec calls any failure on the web a missing file, and gives the real one as its cause.
        return error.__cause__ or error
    if _s3_code(error).isdigit():
        # The answer to a HEAD request has only a status. That to a GET has the reason.
        try:
            filesystem, path = filesystem_of(url)
            filesystem.cat_file(path, start=0, end=1)
        except Exception as told:
            return told
    return error


def _is_no_such_file(error: BaseException, url: str) -> bool:
    if url.startswith("http"):
        return _status_of(error) in NO_SUCH_FILE_STATUSES
    if getattr(error, "errno", None) in NO_SUCH_FILE_NUMBERS:
        return True
    if not isinstance(error, NO_SUCH_FILE_ERRORS):
        return False
    if url.startswith(("s3://", "s3a://")):
        return _s3_code(error) != "NoSuchBucket"
    # Other stores raise the same error for a missing bucket as for a missing file.
    with suppress(Exception):
        filesystem, path = filesystem_of(url)
        return filesystem.exists(path.partition("/")[0] or "/")
    return False


def is_refusal(error: BaseException) -> bool:
    """Say whether an `UnreachableError`'s cause concerns one file, and not the whole store."""
    is_of_a_disk = isinstance(error, OSError) and error.errno == errno.EIO and not _status_of(error)
    return isinstance(error, PermissionError) or _status_of(error) in (401, 403) or is_of_a_disk


def _describe(error: BaseException) -> str:
    """Say in one line why a store failed, without any signed URL."""
    status = _status_of(error)
    if code := _s3_code(error):
        cause = f"{code}: {_s3_answer(error)['Error'].get('Message')}"
    elif status:
        # The error's own text has the whole URL, which may hold a signature.
        cause = f"HTTP {status} {getattr(error, 'message', '')}"
    elif isinstance(error, FileNotFoundError):
        cause = "no such bucket or folder"
    else:
        cause = str(error) or type(error).__name__
    advice = "; check the key, its rights and this machine's clock"
    return " ".join(cause.split())[:LONGEST_CAUSE].rstrip(".") + advice * (
        status in REFUSED_KEY_STATUSES
    )


def read_url(url: str) -> bytes:
    """Read a whole photo from a URL. Raises `BadPhotoError` if it is missing or too large."""
    with url_errors(url):
        filesystem, path = filesystem_of(url)
        with filesystem.open(path, cache_type="none") as file:
            data = file.read(MAX_PHOTO_BYTES + 1)
    if len(data) > MAX_PHOTO_BYTES:
        raise BadPhotoError(TOO_LARGE)
    return data
