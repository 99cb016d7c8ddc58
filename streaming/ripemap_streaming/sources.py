"""The pictures of a batch job: files, folders, and index files of ids and URLs."""

import re
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import httpx

from ripemap_schemas.errors import BadPhotoError, RipemapError
from ripemap_schemas.files import (
    PICTURE_SUFFIXES,
    TOO_LARGE,
    find_pictures,
    name_of,
    read_picture_file,
)
from ripemap_schemas.limits import MAX_PHOTO_BYTES
from ripemap_schemas.tables import NoHeaderError, read_table, read_text

INDEX_SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx")
INDEX_COLUMNS = {
    "id": ("id", "name", "imageid", "photoid", "key", "filename", "file"),
    "url": ("url", "link", "imageurl", "photourl", "uri", "address"),
}
ID_THEN_URL = re.compile(r"""(.*?)(https?://[^\s"]+)""", re.IGNORECASE)
AROUND_AN_ID = " \t,;|\"'\N{NO-BREAK SPACE}"


class Source(NamedTuple):
    name: str
    location: str
    """A URL, or a file's absolute path as a file: URI."""
    is_file: bool = False


def list_sources(paths: Iterable[Path]) -> list[Source]:
    sources: list[Source] = []
    for path in find_pictures(paths, PICTURE_SUFFIXES):
        if path.suffix.lower() in INDEX_SUFFIXES:
            sources += _read_index(path)
        else:
            sources.append(Source(name_of(path), path.absolute().as_uri(), is_file=True))
    return sources


def _read_index(path: Path) -> list[Source]:
    try:
        cells = read_table(path, INDEX_COLUMNS, ["url"]).cells
        pairs = list(zip(cells.get("id", cells["url"]), cells["url"], strict=True))
    except NoHeaderError:
        lines = [line for line in read_text(path).splitlines() if line.strip(AROUND_AN_ID)]
        found = [(line, ID_THEN_URL.match(line)) for line in lines if not line.startswith("#")]
        first = next((n for n, (_, match) in enumerate(found) if match), len(found))
        pairs = [(m[1].strip(AROUND_AN_ID), m[2]) if m else (line, "") for line, m in found[first:]]
    if not pairs:
        raise RipemapError(f"{path}: lists no pictures; each line needs an id and an http(s) URL")
    return [Source(name or url, url) for name, url in pairs]


def fetch(location: str, is_file: bool, timeout_s: float) -> bytes:
    if is_file:
        return read_picture_file(Path(unquote(urlsplit(location).path, errors="surrogateescape")))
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
