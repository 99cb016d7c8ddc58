"""Find and report photos in formats that Ripemap does not read, such as HEIC and raw files."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ripemap_common.files import JPEG_SUFFIXES, UNREAD_SUFFIXES
from ripemap_producers.source_files import SourceFile, some_names


def is_unread(entry: SourceFile) -> bool:
    """Say whether a file is a photo in a format that Ripemap does not read."""
    return entry.name.lower().endswith(UNREAD_SUFFIXES)


def without_jpeg(entries: Sequence[SourceFile]) -> list[SourceFile]:
    """Find the HEIC and raw files that have no JPEG of the same name in their folder."""
    if not (unread := list(filter(is_unread, entries))):
        return []
    stems = {_stem(entry) for entry in entries if entry.name.lower().endswith(JPEG_SUFFIXES)}
    # Some converters add their suffix to the whole name, as in IMG_1.HEIC.jpg.
    return [entry for entry in unread if stems.isdisjoint((_stem(entry), entry.name.lower()))]


def _stem(entry: SourceFile) -> str:
    return entry.name.lower().rpartition(".")[0]


def skipped_notice(entries: Iterable[SourceFile]) -> str:
    """Write the warning that names the skipped files and says how to convert them."""
    names = [entry.name for entry in entries]
    kinds = Counter(name.rpartition(".")[2].upper() for name in names)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    files = "1 file that has" if len(names) == 1 else f"{len(names):,} files that have"
    return (
        f"Skipped {files} no JPEG beside {'it' if len(names) == 1 else 'them'} ({counts}): "
        f"{some_names(names)}. Ripemap reads only JPEG photos. Convert these to JPEG with their "
        "GPS and camera tags kept, and set the camera to save JPEG."
    )
