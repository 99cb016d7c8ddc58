"""Fetch a photo that was sent as a link, if the operator allows links to that place."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from ripemap_common.errors import BadPhotoError, ExaminingError, UnreachableError
from ripemap_common.files import is_mounted
from ripemap_producers.urls import read_url, without_login
from ripemap_schemas.envelope import Link
from ripemap_schemas.examined import photo_id_of


def read_link(link: Link, prefixes: Sequence[str]) -> bytes:
    """Read the bytes at a link, and check them against its hash.

    Raises `BadPhotoError` if the link is at fault, and another `RipemapError` if the photo should
    wait, as when no links are allowed yet or the store is down.
    """
    shown = without_login(link.url)[:200]
    if not prefixes:
        raise ExaminingError(
            f"a photo was sent as a link to {shown}, and no links are allowed. Give `stream` "
            "--allow-links with the bucket or folder that senders may link to."
        )
    if not is_under(link.url, prefixes):
        # The operator has said which links count, and the photo stays where it is.
        raise BadPhotoError(
            f"its link, {shown}, is under no prefix that `stream --allow-links` names"
        )
    _check_mounted([p for p in prefixes if is_under(link.url, [p])])
    if photo_id_of(data := read_url(link.url)) != link.sha256:
        raise BadPhotoError("what is at its link does not match its hash")
    return data


def is_under(url: str, prefixes: Sequence[str]) -> bool:
    """Say whether a URL lies in one of those folders, with no way out of it.

    >>> [is_under(f"s3://farm{end}", ["s3://farm"]) for end in ("/a.jpg", "x/a.jpg", "/../a.jpg")]
    [True, False, False]
    """
    escapes = re.search(r"::|[\x00-\x1f]|[/\\]\.\.([/\\?#;]|$)", unquote(url))
    return not escapes and any(url.startswith(f"{prefix.rstrip('/')}/") for prefix in prefixes)


def _check_mounted(prefixes: Sequence[str]) -> None:
    """Raise `UnreachableError` if a local folder among the prefixes is not mounted.

    Otherwise its photos would be rejected as missing files.
    """
    for folder in (Path(p.removeprefix("file://")) for p in prefixes if p.startswith("file://")):
        if not is_mounted(folder):
            raise UnreachableError(f"{folder}: is missing, empty or unreadable; is it mounted?")
