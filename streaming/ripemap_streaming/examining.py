"""All that a worker does with one photo. It knows no Spark, so that it can be timed alone."""

import io
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ripemap_atlas.resolution import resolution_of
from ripemap_schemas.envelope import Envelope, Link, parse_envelope
from ripemap_schemas.errors import BadPhotoError
from ripemap_schemas.evidence import FRUIT_MODEL_NAME, Evidence, Finding, photo_id_of
from ripemap_schemas.files import TOO_LARGE
from ripemap_schemas.fruit_scale import BOX_PER_FRUIT, DEFAULT_FRUIT_MM
from ripemap_schemas.limits import MAX_PHOTO_BYTES
from ripemap_schemas.photo import NO_POSITION, PhotoTags, Record
from ripemap_schemas.tags import read_tags
from ripemap_schemas.urls import check_mounted, is_under, read_url
from ripemap_vision.classifier import Classifier
from ripemap_vision.detector import Detector
from ripemap_vision.features import find_features
from ripemap_vision.model_file import read_model
from ripemap_vision.picture import Picture
from ripemap_vision.preview import preview_of
from ripemap_vision.quality import flaw_of

# Of a picture with no pose, which goes on a page and not into the atlas.
THUMBNAIL_PX = 400
PREVIEW_PX, PREVIEW_SHARE = 1400, 0.05
GPU_THREADS = 12


class Settings(Record):
    needs_pose: bool = True
    previews: bool = True
    align: bool = True
    fruit_mm: float = DEFAULT_FRUIT_MM
    every_pixel: bool = False
    gpu: bool = False
    link_prefixes: tuple[str, ...] = ()


class Examiner:
    def __init__(
        self, models: Sequence[Path], settings: Settings, float_weights: Path | None = None
    ) -> None:
        self._settings = settings
        self._detectors: list[Detector] = []
        self._classifiers: list[Classifier] = []
        for model in map(read_model, models):
            runner = None
            if settings.gpu:
                from ripemap_vision.gpu import gpu_runner_of

                runner = gpu_runner_of(model, float_weights)
            if model.card.kind == "detector":
                self._detectors.append(Detector(model, runner))
            else:
                self._classifiers.append(Classifier(model, runner))

    def examine_all(
        self, photos: Iterable[bytes | None], headers: Iterable[bytes | None]
    ) -> list[Evidence]:
        if not self._settings.gpu:
            return list(map(self.examine, photos, headers))
        # Some decode while others wait for the GPU, which takes those as one batch.
        with ThreadPoolExecutor(GPU_THREADS) as threads:
            return list(threads.map(self.examine, photos, headers))

    def examine(self, data: bytes | None, header: bytes | None) -> Evidence:
        """Never raises for a bad photo: that would stop the query, and again at each restart."""
        envelope = Envelope()
        try:
            envelope = parse_envelope(header)
            if envelope.link and data is None:
                data = self._follow(envelope.link)
            found = self._look_at(data, envelope)
        except BadPhotoError as error:
            found = {"reason": str(error).replace("\0", "")}
        if envelope.original:
            found |= envelope.original.model_dump(include={"photo_id", "size_bytes"})
        else:
            found |= {"photo_id": photo_id_of(data or b""), "size_bytes": len(data or b"")}
        return Evidence(envelope=envelope, **found)

    def _follow(self, link: Link) -> bytes:
        if not is_under(link.url, self._settings.link_prefixes):
            raise BadPhotoError("its link is under no prefix that `stream --allow-links` names")
        check_mounted([p for p in self._settings.link_prefixes if is_under(link.url, [p])])
        if photo_id_of(data := read_url(link.url)) != link.sha256:
            raise BadPhotoError("what is at its link does not match its hash")
        return data

    def _look_at(self, data: bytes | None, envelope: Envelope) -> dict[str, Any]:
        if data is None:
            raise BadPhotoError(envelope.problem or "null message")
        if len(data) > MAX_PHOTO_BYTES:
            raise BadPhotoError(TOO_LARGE)
        with _blamed_on_the_photo():
            tags = envelope.original.tags if envelope.original else None
            if not tags and self._settings.needs_pose:
                tags = read_tags(io.BytesIO(data), envelope)
            if tags and (tags.pose.lon is None or tags.pose.lat is None):
                raise BadPhotoError(NO_POSITION)
            picture = (
                Picture.standing_for(data, tags)
                if tags and envelope.original
                else Picture(data, tags)
            )
            # Detectors go first, because the finest decode serves all the rest.
            findings = [self._search(model, picture, tags) for model in self._detectors if tags]
            features = find_features(picture) if tags and self._settings.align else None
            findings += [
                Finding(model=model.card.name, version=model.version, labels=model.label(picture))
                for model in self._classifiers
            ]
            # Even a photo that no model looked at must prove that it is whole.
            picture.decode(1 / 8)
            preview = None
            if self._settings.previews:
                preview = (
                    preview_of(picture, PREVIEW_PX, PREVIEW_SHARE * len(data))
                    if tags
                    else preview_of(picture, THUMBNAIL_PX)
                )
        return {"tags": tags, "findings": findings, "features": features, "preview": preview}

    def _search(self, detector: Detector, picture: Picture, tags: PhotoTags) -> Finding:
        fruit_mm = self._settings.fruit_mm
        known: dict[str, Any] = {
            "model": detector.card.name,
            "version": detector.version,
            "counts": detector.card.counts,
            "fruit_mm": fruit_mm,
        }
        scale = resolution_of(tags, fruit_mm)
        if scale:
            known |= {"fruit_px": scale.fruit_px, "highest_m": scale.highest_m}
        if scale and scale.resolves_fruit:
            # A grower's own detector may be for something that stands alone on plain ground.
            every_pixel = self._settings.every_pixel or detector.card.name != FRUIT_MODEL_NAME
            fruit = detector.find(picture, scale.fruit_px * BOX_PER_FRUIT, every_pixel)
            # A spoilt photo must not pass for one of trees with little fruit.
            known["flaw"] = flaw_of(picture, scale.fruit_px)
            known["every_pixel"] = every_pixel
            known["fruit"] = None if known["flaw"] else fruit.astype("<f4").tobytes()
        return Finding(**known)


@contextmanager
def _blamed_on_the_photo() -> Iterator[None]:
    try:
        yield
    except (BadPhotoError, MemoryError):
        # Short memory is the machine's fault: stop, and let the photo wait in Kafka.
        raise
    except Exception as error:
        raise BadPhotoError(f"could not be examined: {type(error).__name__}: {error}") from error
