"""Java's archive of loaded classes, made by one run, with which later ones start sooner."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ripemap.cache import cache_folder
from ripemap.java import find_java, shares_classes

ARCHIVES_KEPT = 4


@contextmanager
def class_archive(*class_path: Path) -> Iterator[str]:
    """Gives a JVM's options. The JVM must have ended when the block does."""
    if not shares_classes():
        yield ""
        return
    java, folder = Path(find_java()).resolve(), cache_folder("classes")
    identity = repr([(path, path.stat().st_mtime_ns) for path in (java, *class_path)])
    archive = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.jsa"
    draft, lock = folder / "draft", FileLock(folder / ".lock", thread_local=False)
    if archive.exists():
        yield f'-Xlog:cds*=off "-XX:SharedArchiveFile={archive}" -XX:+VerifySharedSpaces'
        return
    try:
        lock.acquire(timeout=0)
    except Timeout:
        yield ""
        return
    try:
        draft.unlink(missing_ok=True)
        yield f'-Xlog:cds*=off "-XX:ArchiveClassesAtExit={draft}"'
        if draft.exists():
            draft.replace(archive)
        for old in sorted(folder.glob("*.jsa"), key=os.path.getmtime)[:-ARCHIVES_KEPT]:
            old.unlink()
    finally:
        lock.release()
