"""Read a file to be sent, and tell a failure of its card or store from a fault of the photo."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ripemap_common.errors import BadPhotoError, RipemapError, UnreachableError
from ripemap_common.files import is_mounted, read_picture_file
from ripemap_producers.urls import filesystem_of, is_refusal, read_url, url_errors, without_login

# A remote file is fetched in blocks of this size, so that reading its tags fetches little more.
TAG_BYTES = 2**17


class UnreadableError(RipemapError):
    """A file could not be read this time, which says nothing of the photo in it."""

    def __init__(self, cause: str, with_its_folder: bool = False) -> None:
        super().__init__(f"cannot be read: {cause}")
        self.with_its_folder = with_its_folder
        """The card or the store is gone, so the files beside this one cannot be read either."""


@contextmanager
def read_errors(place: Path | str) -> Iterator[None]:
    """Raise `UnreadableError` for whatever fails in opening or reading that path or URL."""
    try:
        with url_errors(place) if isinstance(place, str) else nullcontext():
            yield
    except (OSError, BadPhotoError, UnreachableError) as error:
        cause = error if isinstance(error, OSError) else error.__cause__
        if cause is None:
            raise  # Nothing failed: the file itself was refused, as too large.
        if isinstance(place, str):
            why = str(error).removeprefix(f"{without_login(place)}: ")
            is_down = isinstance(error, UnreachableError) and not is_refusal(cause)
            raise UnreadableError(why.removeprefix("cannot be read: "), is_down) from error
        if not is_mounted(place.parent):
            raise UnreadableError("the card was taken out, or its folder is gone", True) from error
        raise UnreadableError(getattr(cause, "strerror", None) or str(cause)) from error


def read_file(place: Path | str) -> bytes:
    """Read a whole photo from a path or a URL. Raises `UnreadableError` if that fails."""
    with read_errors(place):
        return read_picture_file(place) if isinstance(place, Path) else read_url(place)


class FileStream(io.RawIOBase):
    """An open file that seems to end where a read fails, and keeps the failure for `check`.

    Pillow and FFmpeg would report an error that passed through them as a damaged picture.
    """

    def __init__(self, place: Path | str) -> None:
        self._place = place
        self._failure: Exception | None = None
        self._file: Any = io.BytesIO()
        with read_errors(place):
            if isinstance(place, Path):
                self._file = place.open("rb", buffering=0)
            else:
                filesystem, path = filesystem_of(place)
                self._file = filesystem.open(path, block_size=TAG_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self._failure else self._file.read(len(buffer))
        except Exception as error:
            self._failure, data = error, b""
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except Exception as error:
            self._failure = self._failure or error
            return 0

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        """Raise `UnreadableError` if any read has failed."""
        if self._failure:
            with read_errors(self._place):
                raise self._failure

    def close(self) -> None:
        self._file.close()
        super().close()
