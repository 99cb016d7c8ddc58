"""Start Java sooner with class data sharing (AppCDS): one run's archive serves later runs."""

import hashlib
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ripemap_app.runtime.cache import cached, can_write
from ripemap_app.runtime.java import find_java, shares_classes

ARCHIVES_KEPT = 4


@contextmanager
def class_archive(*class_path: Path) -> Iterator[str]:
    """Give a JVM's options, which use the archive or else make it.

    The JVM must have ended when the block does. An archive's name holds its checksum, because
    Java would pass over a damaged one in silence, and start slowly for ever after.
    """
    if not shares_classes():
        yield ""
        return
    java, folder = Path(find_java()).resolve(), cached("classes")
    identity = repr([(path, path.stat().st_mtime_ns) for path in (java, *class_path)])
    key = hashlib.sha256(identity.encode()).hexdigest()[:16]
    archives = list(folder.glob(f"{key}*.jsa"))
    if whole := next((path for path in archives if path.stem == f"{key}-{_checksum(path)}"), None):
        yield f'-Xlog:cds*=off "-XX:SharedArchiveFile={whole}"'
        return
    if not (lock := _lock_if_free(folder)):
        yield ""
        return
    try:
        for path in (draft := folder / "draft", *archives):
            path.unlink(missing_ok=True)
        yield f'-Xlog:cds*=off "-XX:ArchiveClassesAtExit={draft}"'
        if draft.exists():
            draft.replace(folder / f"{key}-{_checksum(draft)}.jsa")
        for old in sorted(folder.glob("*.jsa"), key=os.path.getmtime)[:-ARCHIVES_KEPT]:
            old.unlink()
    finally:
        lock.release()


def _lock_if_free(folder: Path) -> FileLock | None:
    """Lock the folder. Gives None if another run has it, or the cache is read-only."""
    if can_write(folder):
        with suppress(Timeout):
            (lock := FileLock(folder / ".lock", thread_local=False)).acquire(timeout=0)
            return lock
    return None


def _checksum(path: Path) -> str:
    """Give the file's CRC-32, or nothing if it cannot be read."""
    crc = 0
    with suppress(OSError), path.open("rb") as file:
        while block := file.read(2**20):
            crc = zlib.crc32(block, crc)
        return f"{crc:08x}"
    return ""
