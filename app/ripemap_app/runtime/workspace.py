"""The folder beside an atlas, for the broker's data, Spark's scratch files and their logs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ripemap_common.errors import RipemapError


@contextmanager
def held(folder: Path, user_name: Path) -> Iterator[Path]:
    """Hold `folder` for this process alone. The lock ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout as error:
        raise RipemapError(f"{user_name} is in use by another Ripemap command") from error
    with lock:
        yield folder.absolute()


@contextmanager
def scratch_in(workspace: Path) -> Iterator[Path]:
    """An empty folder. Unlike a temporary one, what a killed run left in it is cleared."""
    scratch = workspace / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def workspace_beside(atlas: Path) -> Path:
    return atlas.resolve().with_name(f"{atlas.resolve().name}.ripemap")
