"""Decode single frames of a video as JPEGs, with PyAV."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePath
from typing import Any

from PIL import ExifTags, Image

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_producers.file_access import FileStream, read_errors
from ripemap_producers.source_files import SourceFile

# For a frame further ahead than this, seeking is taken to be quicker than decoding. A judgement.
SEEK_BEYOND_S = 2.0
# This is assumed for subtitles that have no video beside them.
USUAL_SIZE = (3840, 2160)
# DJI names the camera in the "©mdl" atom, which FFmpeg gives under this key.
MODEL_KEY = "[169]mdl"


class VideoDecoder:
    """Gives a video's frames by their time.

    It decodes on from the last frame, and seeks only to go back or far ahead. With `is_video`
    false, `entry` is subtitles without a video, and no frame can be read. The file is closed once
    the frame at `last_s` has been given.
    """

    def __init__(self, entry: SourceFile, is_video: bool) -> None:
        self.entry, self._is_video = entry, is_video
        self.size, self.duration_s, self.last_s = USUAL_SIZE, math.inf, math.inf
        self.began: datetime | None = None
        self.model = ""
        self._open = ExitStack()
        self._file: FileStream | None = None
        self._frames: Iterator | None = None
        self._frame: Any = None
        self._at_s = math.inf
        if is_video:
            try:
                with self._open, self._errors():
                    self._read_metadata(self._container())
            except BadPhotoError as error:
                raise RipemapError(f"{entry.name}: {error}") from error

    @contextmanager
    def _errors(self) -> Iterator[None]:
        import av

        try:
            yield
        except (av.FFmpegError, IndexError) as error:
            self._frames = None
            raise BadPhotoError(f"not a readable video, or cut off ({error})") from error
        finally:
            # After a failed read, FFmpeg says that the video is cut off, or gives half a frame.
            if self._file:
                try:
                    self._file.check()
                except RipemapError:
                    self._frames = self._file = None
                    raise

    def _container(self) -> Any:
        import av

        # By its suffix, as a file that says it is a playlist could name other files.
        kind = "matroska" if PurePath(self.entry.name).suffix.lower() == ".mkv" else "mp4"
        self._file = self._open.enter_context(FileStream(self.entry.place))
        # Some of the atoms that are exported hold bytes, not text.
        container = av.open(
            self._file, "r", kind, container_options={"export_all": "1"}, metadata_errors="replace"
        )
        return self._open.enter_context(container)

    def _read_metadata(self, container: Any) -> None:
        stream = container.streams.video[0]
        self.size = stream.width, stream.height
        self.model = container.metadata.get(MODEL_KEY, "")
        self._frame_s = 1 / float(stream.average_rate or 30)
        self.duration_s = (
            container.duration / 1e6 - self._frame_s if container.duration else math.inf
        )
        with suppress(ValueError):
            began = datetime.fromisoformat(container.metadata.get("creation_time", ""))
            self.began = began if 1971 < began.year < 2999 else None

    def jpeg_at(self, time_s: float, taken_at: datetime | None) -> bytes:
        """Encode the frame at a time as a JPEG.

        The same video always gives the same bytes, so that sending it again adds nothing.
        """
        if not self._is_video:
            raise BadPhotoError("has no video beside it")
        try:
            with self._errors():
                image = self._frame_at(time_s).to_image()
        except BadPhotoError:
            if isinstance(self.entry.place, Path):
                # A file that is already open may simply end when its card is taken out.
                with read_errors(self.entry.place):
                    self.entry.place.stat()
            raise
        if time_s >= self.last_s:
            self._open.close()
            self._frames = None
        exif = Image.Exif()
        # Two frames can be the same in every pixel.
        exif[ExifTags.Base.ImageDescription] = f"{Path(self.entry.name).name!a} at {time_s:g} s"
        if taken_at:
            exif[ExifTags.IFD.Exif] = {
                ExifTags.Base.DateTimeOriginal: f"{taken_at:%Y:%m:%d %H:%M:%S}",
                ExifTags.Base.SubsecTimeOriginal: f"{taken_at:%f}",
                ExifTags.Base.OffsetTimeOriginal: "+00:00" if taken_at.tzinfo else "",
            }
        image.save(jpeg := io.BytesIO(), "JPEG", quality=92, exif=exif)
        return jpeg.getvalue()

    def _frame_at(self, time_s: float) -> Any:
        if self._frames is None:
            self._open.close()
            self._video, self._at_s = self._container(), math.inf
            self._video.streams.video[0].thread_type = "AUTO"
        stream = self._video.streams.video[0]
        start_s = float((stream.start_time or 0) * stream.time_base)
        if self._frames is not None and abs(time_s - self._at_s) <= self._frame_s / 2:
            return self._frame
        if not 0 < time_s - self._at_s < SEEK_BEYOND_S:
            self._video.seek(int((start_s + time_s) / stream.time_base), stream=stream)
            self._frames = self._video.decode(stream)
        for frame in self._frames or ():
            self._frame, self._at_s = frame, frame.time - start_s
            if self._at_s >= time_s - self._frame_s / 2 - 1e-6:
                return self._frame
        self._frames = None
        raise BadPhotoError("the video is cut off before this frame")
