"""Open an atlas of either kind, and upgrade it if an earlier release made it."""

import atexit
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from ripemap_atlas.derive.seasons import refresh_orchard
from ripemap_atlas.store import schema, surveys
from ripemap_atlas.store.address import LOCK_FILE, Address
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.geopackage import GeoPackage, is_read_only, log_of
from ripemap_common.errors import RipemapError

STREAM = "stream"
"""The name that an atlas's one stream claims."""


def open_atlas(address: Address, write: bool = False) -> Store:
    """Connect to an atlas. With `write`, a missing one is created.

    Whoever opens a file with `write` must hold its `LOCK_FILE`.
    """
    path = address.file
    if path is None:
        from ripemap_atlas.store.postgis import Postgis

        return _upgraded(Postgis(address, write), write)
    if not write and path.is_file() and is_read_only(path):
        return _open_read_only(path)
    return _upgraded(GeoPackage(path, write), write)


def open_for_backup(address: Address) -> Store:
    """Connect to an atlas, but leave a file in its format, so that its release still opens it."""
    return GeoPackage(address.file) if address.file else open_atlas(address)


def _upgraded(atlas: Store, write: bool) -> Store:
    if not atlas.needs_upgrade:
        return atlas
    try:
        with atlas.writing():
            atlas.lock("upgrade")
            # Another command may have upgraded it while this one waited.
            if schema.needs_upgrade(atlas):
                with _no_other_writer(atlas, write):
                    schema.run_migrations(atlas)
                    for orchard in surveys.orchard_names(atlas):
                        refresh_orchard(atlas, orchard)
    except BaseException:
        atlas.close()
        raise
    return atlas


@contextmanager
def _no_other_writer(atlas: Store, write: bool) -> Iterator[None]:
    """Refuse to change the tables under an older Ripemap that is still writing to them."""
    in_use = RipemapError(
        f"{atlas.address}: must be upgraded, but another Ripemap command is writing to it; stop "
        "that one, and try again"
    )
    workspace = atlas.address.workspace
    if workspace and not write and workspace.is_dir():
        try:
            FileLock(workspace / LOCK_FILE).acquire(timeout=0).lock.release()
        except Timeout:
            raise in_use from None
    if not atlas.claim(STREAM, wait=False):
        raise in_use
    yield
    atlas.release(STREAM)


def _open_read_only(path: Path) -> Store:
    """Read a file where it is or, if it must first be changed, from a temporary copy."""
    log = log_of(path)
    # SQLite can read a log only through its index, which it cannot create here.
    if not log.exists() or log.with_name(f"{log.name[:-4]}-shm").exists():
        if not (atlas := GeoPackage(path)).needs_upgrade:
            return atlas
        atlas.close()
    stamps = [(file.stat().st_mtime_ns, file.stat().st_size) for file in _files_of(path)]
    atlas = GeoPackage(_upgraded_copy(path.resolve(), *stamps))
    # What is written to the copy would be lost with it.
    atlas.forbid_writing()
    atlas.address = Address(path)
    return atlas


def _files_of(path: Path) -> list[Path]:
    return [file for file in (path, log_of(path)) if file.exists()]


@cache
def _upgraded_copy(path: Path, *_stamps: object) -> Path:
    """Copy a file once for each state of it, since the dashboard opens it for every request."""
    folder = Path(mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = folder / "atlas.gpkg"
    for file, name in zip(_files_of(path), (copy, log_of(copy)), strict=False):
        shutil.copyfile(file, name)
    _upgraded(GeoPackage(copy, write=True), write=True).close()
    return copy
