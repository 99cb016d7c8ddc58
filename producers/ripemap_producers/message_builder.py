"""Turn a photo into a Kafka message: as it is, shrunk, or as a link to its bytes."""

from pathlib import Path
from typing import NamedTuple

from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import replacing
from ripemap_producers.delivery import Message
from ripemap_producers.outgoing import OutgoingPhoto
from ripemap_producers.shrinking import shrunk
from ripemap_producers.urls import filesystem_of, is_url, url_errors, url_of, without_login
from ripemap_schemas.envelope import Link, Original
from ripemap_schemas.examined import photo_id_of


class MessageBuilder(NamedTuple):
    """Builds each photo's message, following `--shrink`, `--link` and `--upload-to`."""

    shrink_for_mm: float | None = None
    """The diameter of the fruit, if photos are to be shrunk."""
    link: bool = False
    upload_to: str | None = None

    def build(self, photo: OutgoingPhoto, jpeg: bytes | None = None) -> Message:
        """Build the message for one photo. `jpeg` is its bytes, if they are already read.

        Raises `UnreadableError` if the photo's file fails.
        """
        envelope, url = photo.envelope, photo.url
        if envelope.problem:
            return Message(photo.drone, envelope, None)
        try:
            jpeg = photo.read() if jpeg is None else jpeg
        except BadPhotoError as error:
            return Message(photo.drone, envelope.model_copy(update={"problem": str(error)}), None)
        if (
            self.shrink_for_mm
            and photo.tags
            and (small := shrunk(jpeg, photo.tags, self.shrink_for_mm))
        ):
            original = Original(photo_id=photo_id_of(jpeg), size_bytes=len(jpeg), tags=photo.tags)
            envelope, jpeg, url = envelope.model_copy(update={"original": original}), small, None
        if not (self.link or self.upload_to):
            return Message(photo.drone, envelope, jpeg)
        digest = photo_id_of(jpeg)
        if self.upload_to:
            url = _upload(f"{self.upload_to.rstrip('/')}/{digest}.jpg", jpeg)
        if url is None:
            raise RipemapError(f"{envelope.name}: has no file to link to; give --upload-to")
        link = Link(url=url, sha256=digest)
        return Message(photo.drone, envelope.model_copy(update={"link": link}), None)


def _upload(url: str, jpeg: bytes) -> str:
    """Write a JPEG to a folder or a bucket, and give the URL to link to."""
    url = url if is_url(url) else url_of(Path(url))
    try:
        with url_errors(url):
            filesystem, path = filesystem_of(url)
            if "file" in filesystem.protocol:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                # An earlier message may link to this file, so a full disk must not cut it off.
                with replacing(Path(path)) as draft:
                    draft.write_bytes(jpeg)
            else:
                filesystem.pipe_file(path, jpeg)
    except BadPhotoError as error:
        raise RipemapError(
            f"{without_login(url)}: cannot be written ({error.__cause__})"
        ) from error
    return without_login(url)
