"""Lock a working folder, such as an atlas's workspace, and keep scratch files in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ripemap_atlas.store.address import LOCK_FILE
from ripemap_common.errors import RipemapError


@contextmanager
def locked_folder(folder: Path, shown_as: Path) -> Iterator[Path]:
    """Lock `folder` for this process alone, or raise an error that names `shown_as`.

    The lock ends with the process, however that ends.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(timeout=0)
    except Timeout as error:
        raise RipemapError(f"{shown_as} is in use by another Ripemap command") from error
    with lock:
        yield folder.absolute()


@contextmanager
def scratch_in(workspace: Path) -> Iterator[Path]:
    """Give a path for scratch files, which is cleared before and after the block.

    Unlike with a temporary folder, what a killed run left does not pile up.
    """
    scratch = workspace / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
