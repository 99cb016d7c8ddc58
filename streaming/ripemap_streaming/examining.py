"""All that a worker does with one photo. It knows no Spark, so that it can be timed alone."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ripemap_schemas.envelope import Envelope, parse_envelope
from ripemap_schemas.errors import BadPhotoError
from ripemap_schemas.evidence import Evidence, Finding, photo_id_of
from ripemap_schemas.files import TOO_LARGE
from ripemap_schemas.limits import MAX_PHOTO_BYTES
from ripemap_schemas.photo import NO_POSITION, Record
from ripemap_schemas.tags import read_tags
from ripemap_vision.classifier import Classifier
from ripemap_vision.model_file import read_model
from ripemap_vision.picture import Picture, to_jpeg

THUMBNAIL_PX = 320


class Settings(Record):
    needs_pose: bool = True
    thumbnails: bool = False


class Examiner:
    def __init__(self, models: Sequence[Path], settings: Settings) -> None:
        self._settings = settings
        self._classifiers = [Classifier(read_model(path)) for path in models]

    def examine(self, data: bytes | None, header: bytes | None) -> Evidence:
        """Never raises for a bad photo: that would stop the query, and again at each restart."""
        known: dict[str, Any] = {
            "photo_id": photo_id_of(data or b""),
            "size_bytes": len(data or b""),
            "envelope": Envelope(),
        }
        try:
            known["envelope"] = envelope = parse_envelope(header)
            return Evidence(**known, **self._look_at(data, envelope))
        except BadPhotoError as error:
            return Evidence(**known, reason=str(error))

    def _look_at(self, data: bytes | None, envelope: Envelope) -> dict[str, Any]:
        if data is None:
            raise BadPhotoError(envelope.problem or "null message")
        if len(data) > MAX_PHOTO_BYTES:
            raise BadPhotoError(TOO_LARGE)
        with _blamed_on_the_photo():
            tags = read_tags(io.BytesIO(data), envelope) if self._settings.needs_pose else None
            if tags and (tags.pose.lon is None or tags.pose.lat is None):
                raise BadPhotoError(NO_POSITION)
            picture = Picture(data, tags)
            findings = [
                Finding(model=model.card.name, version=model.version, labels=model.label(picture))
                for model in self._classifiers
            ]
            preview = None
            if self._settings.thumbnails:
                scale = min(1, THUMBNAIL_PX / max(picture.width, picture.height))
                preview = to_jpeg(picture.scaled(scale), 75)
        return {"tags": tags, "findings": findings, "preview": preview}


@contextmanager
def _blamed_on_the_photo() -> Iterator[None]:
    try:
        yield
    except (BadPhotoError, MemoryError):
        # Short memory is the machine's fault: stop, and let the photo wait in Kafka.
        raise
    except Exception as error:
        raise BadPhotoError(f"could not be examined: {type(error).__name__}: {error}") from error
