"""List and fetch the pictures of a batch job: files, folders, and index files of ids and URLs."""

import re
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import httpx

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import (
    PICTURE_SUFFIXES,
    TOO_LARGE,
    find_pictures,
    name_of,
    read_picture_file,
)
from ripemap_common.limits import MAX_PHOTO_BYTES
from ripemap_common.sheets.tables import NoHeaderError, read_table, read_text, readings

INDEX_SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx")
INDEX_COLUMNS = {
    "id": ("id", "name", "imageid", "photoid", "key", "filename", "file"),
    "url": ("url", "link", "imageurl", "photourl", "originalurl", "uri"),
}
URL = re.compile(r"https?://", re.IGNORECASE)


class BatchInput(NamedTuple):
    """One picture for a batch job: the name to report it by, and where to fetch it."""

    name: str
    location: str
    """A URL, or a file's absolute path as a file: URI."""
    is_file: bool = False


def list_batch_inputs(paths: Iterable[Path]) -> list[BatchInput]:
    """List the pictures among files and folders, and those that index files name."""
    inputs: list[BatchInput] = []
    for path in find_pictures(paths, PICTURE_SUFFIXES):
        if path.suffix.lower() in INDEX_SUFFIXES:
            inputs += _read_index(path)
        else:
            inputs.append(BatchInput(name_of(path), path.absolute().as_uri(), is_file=True))
    return inputs


def _read_index(path: Path) -> list[BatchInput]:
    """Read the ids and URLs of an index file, with or without a header."""
    try:
        cells = read_table(path, INDEX_COLUMNS, ["url"]).cells
        pairs = list(zip(cells.get("id", cells["url"]), cells["url"], strict=True))
    except NoHeaderError:
        pairs = _pairs_without_header(path)
    if not pairs:
        raise RipemapError(f"{path}: lists no pictures; each line needs an id and an http(s) URL")
    return [BatchInput(name or url, url) for name, url in pairs]


def _pairs_without_header(path: Path) -> list[tuple[str, str]]:
    """Take the first URL of each line, and the first other cell as its id."""
    splits = list(readings(path))
    if path.suffix.lower() != ".xlsx":
        lines = read_text(path).splitlines()
        splits.append([re.split(r"(?i)\s+(?=https?://)", line) for line in lines])
    # The right separator leaves most URLs in a cell of their own, beside an id.
    rows = max(
        splits, key=lambda rows: sum(1 + (len(r) > 1) for r in rows[:200] if any(map(URL.match, r)))
    )
    pairs: list[tuple[str, str]] = []
    for row in rows:
        cells = [cell.strip() for cell in row if cell.strip()]
        url = next(filter(URL.match, cells), "")
        is_title = not pairs and not any("/" in cell for cell in cells)
        if cells and not is_title and not cells[0].startswith("#"):
            pairs.append((next((cell for cell in cells if cell != url), url), url))
    return pairs


def file_at(uri: str) -> Path:
    """Give the path that a file: URI names."""
    return Path(unquote(urlsplit(uri).path, errors="surrogateescape"))


def fetch(location: str, is_file: bool, timeout_s: float) -> bytes:
    """Read a picture from a file or the web. Raises `BadPhotoError` if that fails."""
    if is_file:
        return read_picture_file(file_at(location))
    if not location.lower().startswith(("http://", "https://")):
        raise BadPhotoError("has no http(s) URL")
    deadline, data = time.monotonic() + timeout_s, bytearray()
    try:
        with _client().stream("GET", location, timeout=timeout_s) as response:
            if response.is_error:
                raise BadPhotoError(f"HTTP {response.status_code} {response.reason_phrase}")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_PHOTO_BYTES:
                    raise BadPhotoError(TOO_LARGE)
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
    except httpx.TimeoutException as error:
        raise BadPhotoError(f"timed out after {timeout_s:g} s") from error
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise BadPhotoError(f"cannot be fetched: {error}") from error
    return bytes(data)


@cache
def _client() -> httpx.Client:
    return httpx.Client(follow_redirects=True, headers={"User-Agent": "ripemap"})
