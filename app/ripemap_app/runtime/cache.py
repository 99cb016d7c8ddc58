"""Ripemap's own folders: one for what can be fetched again, and one for what cannot.

A cache that is complete is only read, so it may be read-only.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from platformdirs import user_cache_path, user_state_path

from ripemap_common.errors import RipemapError


def cached(name: str) -> Path:
    """Return a folder of the cache, to read from. It may not exist."""
    return Path(os.environ.get("RIPEMAP_CACHE") or user_cache_path("ripemap"), name).absolute()


@contextmanager
def filling(wanted: Path) -> Iterator[None]:
    """Lock the folder of a cached file that is missing or damaged, in order to make that file."""
    from filelock import FileLock  # A drone uses this module, and its install has no filelock.

    if not can_write(wanted.parent):
        raise RipemapError(
            f"{wanted}: is {'damaged' if wanted.exists() else 'missing'}, and the cache is "
            "read-only; run `ripemap fetch` where it can be written, or set RIPEMAP_CACHE to "
            "another folder"
        )
    with FileLock(wanted.parent / ".lock"):
        yield


def cache_folder(name: str) -> Path:
    """Return a folder for files that no later run needs, such as logs.

    It is in the cache if that can be written, else in the state folder, else a temporary one.
    """
    usable = next(filter(can_write, (cached(name), _state(name))), None)
    return usable or Path(mkdtemp(prefix=f"ripemap-{name}-"))


def state_folder(name: str) -> Path:
    """Make and return a folder for what cannot be fetched again, such as a drone's journal."""
    (folder := _state(name)).mkdir(parents=True, exist_ok=True)
    return folder


def can_write(folder: Path) -> bool:
    """Make the folder if it is missing, and say whether files can be put in it."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)


def _state(name: str) -> Path:
    return Path(os.environ.get("RIPEMAP_STATE") or user_state_path("ripemap"), name).absolute()
