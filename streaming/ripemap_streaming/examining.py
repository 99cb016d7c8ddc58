"""Examine one photo: read its tags, decode it once, and run the models on it.

This is all that a worker does with a photo. It uses no Spark, so that it can be timed alone.
"""

import io
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ripemap_atlas.geometry.resolution import is_below_launch, resolution_of
from ripemap_common.errors import BadPhotoError, RipemapError, blamed_on
from ripemap_common.files import TOO_LARGE
from ripemap_common.limits import MAX_PHOTO_BYTES
from ripemap_schemas.envelope import Envelope, parse_envelope
from ripemap_schemas.examined import (
    FRUIT_MODEL_NAME,
    ExaminedPhoto,
    Prediction,
    pack_fruit,
    photo_id_of,
)
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM
from ripemap_schemas.photo import NO_POSITION, PhotoTags, Record
from ripemap_schemas.tags.kind import kind_by_name
from ripemap_schemas.tags.reading import read_tags
from ripemap_streaming.links import read_link
from ripemap_vision.classifier import Classifier
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector
from ripemap_vision.false_colour import kind_by_pixels
from ripemap_vision.features import find_features
from ripemap_vision.model_file import read_model
from ripemap_vision.preview import preview_of
from ripemap_vision.quality import flaw_of
from ripemap_vision.runners import model_faults
from ripemap_vision.scale_search import ScaleSearch

# This is the preview of a picture with no pose, which goes on a page and not into the atlas.
THUMBNAIL_PX = 400
# A preview's longest side, and the largest share of the photo's bytes that it may take.
PREVIEW_PX, PREVIEW_SHARE = 1400, 0.05
# This many threads decode ahead of a GPU. It is a judgement: the speed on a GPU is unmeasured.
GPU_THREADS = 12
REPORT_IT = "Install Ripemap again; if that does not help, report this as a bug."


class ExaminerOptions(Record):
    """What to do with each photo, besides running the models."""

    needs_pose: bool = True
    """Read the tags, and reject a photo that has no position."""
    previews: bool = True
    align: bool = True
    """Find the features from which alignment makes tie points."""
    fruit_mm: float = DEFAULT_FRUIT_MM
    every_pixel: bool = False
    """Search even the parts of a photo that are too plain to hold a canopy."""
    gpu: bool = False
    link_prefixes: tuple[str, ...] = ()
    """The buckets and folders that a message may link to."""


class Examiner:
    """Holds the loaded models, and turns each message into an `ExaminedPhoto`."""

    def __init__(
        self, models: Sequence[Path], options: ExaminerOptions, float_weights: Path | None = None
    ) -> None:
        self._options = options
        self._detectors: list[Detector] = []
        self._classifiers: list[Classifier] = []
        for model in map(read_model, models):
            with model_faults(model.card.name):
                runner = None
                if options.gpu:
                    from ripemap_vision.gpu import gpu_runner_of

                    runner = gpu_runner_of(model, float_weights)
                if model.card.kind == "detector":
                    self._detectors.append(Detector(model, runner))
                else:
                    self._classifiers.append(Classifier(model, runner))

    def examine_all(
        self, photos: Iterable[bytes | None], headers: Iterable[bytes | None]
    ) -> list[ExaminedPhoto]:
        """Examine messages in order, from their values and their envelope headers."""
        if not self._options.gpu:
            return list(map(self.examine, photos, headers))
        # Some decode while others wait for the GPU, which takes those as one batch.
        with ThreadPoolExecutor(GPU_THREADS) as threads:
            return list(threads.map(self.examine, photos, headers))

    def examine(self, data: bytes | None, header: bytes | None) -> ExaminedPhoto:
        """Examine one message. The result has a `reason` if the photo itself is at fault.

        Any other fault is raised as a `RipemapError`, so that the photo stays in Kafka.
        """
        envelope = Envelope()
        try:
            envelope = parse_envelope(header)
            with blamed_on("examining a photo", REPORT_IT):
                if envelope.link and data is None:
                    data = read_link(envelope.link, self._options.link_prefixes)
                found = self._examine_picture(data, envelope)
        except BadPhotoError as error:
            found = {"reason": str(error).replace("\0", "")}
        except RipemapError as error:
            # The driver reads the error from one line of a traceback.
            words = f"{envelope.name[-200:]}: {error}" if envelope.name else str(error)
            error.args = (" ".join(words.split()),)
            raise
        if envelope.original:
            found |= envelope.original.model_dump(include={"photo_id", "size_bytes"})
        else:
            found |= {"photo_id": photo_id_of(data or b""), "size_bytes": len(data or b"")}
        return ExaminedPhoto(envelope=envelope, **found)

    def _examine_picture(self, data: bytes | None, envelope: Envelope) -> dict[str, Any]:
        """Give the tags, predictions, features and preview of a message's picture."""
        if data is None:
            raise BadPhotoError(envelope.problem or "null message")
        if len(data) > MAX_PHOTO_BYTES:
            raise BadPhotoError(TOO_LARGE)
        tags = envelope.original.tags if envelope.original else None
        if not tags and self._options.needs_pose:
            tags = read_tags(io.BytesIO(data), envelope)
        if tags and (tags.pose.lon is None or tags.pose.lat is None):
            raise BadPhotoError(NO_POSITION)
        picture = (
            DecodedImage.of_shrunk_copy(data, tags)
            if tags and envelope.original
            else DecodedImage(data, tags)
        )
        predictions: list[Prediction] = []
        features = None
        if tags:
            tags, predictions = self._run_detectors(picture, tags, envelope.name)
            if self._options.align and not tags.kind:
                features = find_features(picture)
        predictions += [_label(model, picture) for model in self._classifiers]
        # Even a photo that no model looked at must prove that it is whole.
        picture.decode(1 / 8)
        preview = None
        if self._options.previews:
            preview = (
                preview_of(picture, PREVIEW_PX, PREVIEW_SHARE * len(data))
                if tags
                else preview_of(picture, THUMBNAIL_PX)
            )
        return {"tags": tags, "predictions": predictions, "features": features, "preview": preview}

    def _run_detectors(
        self, picture: DecodedImage, tags: PhotoTags, name: str | None
    ) -> tuple[PhotoTags, list[Prediction]]:
        """Give the tags with the picture's `kind` filled in, and each detector's prediction."""
        tags = tags.model_copy(update={"kind": tags.kind or kind_by_name(name)})
        # Detectors go before the check of the colours, because the finest decode serves the rest.
        predictions = [self._run_detector(model, picture, tags) for model in self._detectors]
        needs_colours = not tags.kind and (predictions or self._options.align)
        if needs_colours and (kind := kind_by_pixels(picture)):
            tags = tags.model_copy(update={"kind": kind})
            predictions = [
                found if model.can_search(kind) else self._run_detector(model, picture, tags)
                for model, found in zip(self._detectors, predictions, strict=True)
            ]
        return tags, predictions

    def _run_detector(
        self, detector: Detector, picture: DecodedImage, tags: PhotoTags
    ) -> Prediction:
        """Search a photo for fruit, unless its kind or the size of its fruit rules that out."""
        fruit_mm = self._options.fruit_mm
        fields: dict[str, Any] = {
            "model": detector.card.name,
            "version": detector.version,
            "counts": detector.card.counts,
            "fruit_mm": fruit_mm,
        }
        scale = resolution_of(tags, fruit_mm)
        if scale:
            fields |= {"fruit_px": scale.fruit_px, "highest_m": scale.highest_m}
        if not detector.can_search(tags.kind):
            return Prediction(**fields, flaw=tags.kind)
        # A grower's own detector may be for something that stands alone on plain ground.
        every_pixel = self._options.every_pixel or detector.card.name != FRUIT_MODEL_NAME
        search = ScaleSearch(detector, picture, every_pixel)
        with model_faults(detector.card.name):
            if not scale:
                found = search.at_any_width() if is_below_launch(tags) else None
            elif scale.resolves_fruit:
                found = search.starting_at(scale.fruit_px)
            else:
                found = search.despite(scale.fruit_px)
        if found:
            # A spoilt photo must not pass for one of trees with little fruit.
            fields |= {"flaw": flaw_of(picture, found.searched_px), "every_pixel": every_pixel}
            if not fields["flaw"]:
                fruit, faint = map(pack_fruit, found.detections)
                fields |= {"fruit": fruit, "faint": faint, "found_px": found.found_px}
        return Prediction(**fields)


def _label(classifier: Classifier, picture: DecodedImage) -> Prediction:
    with model_faults(name := classifier.card.name):
        return Prediction(model=name, version=classifier.version, labels=classifier.label(picture))
