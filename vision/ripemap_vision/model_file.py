"""Read and write model files: zips of a card, a LiteRT graph and arrays. Nothing is pickled."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from ripemap_common.errors import RipemapError, first_problem
from ripemap_common.files import replacing
from ripemap_schemas.examined import FRUIT_MODEL_NAME
from ripemap_schemas.photo import Record

FORMAT = 2
"""Format 2 adds `counts`, which a reader of format 1 would ignore, and take blossom for fruit."""
LONGEST_COUNTS = 60
OWN_FRUIT_NAME = "own-fruit"
"""What a grower's model is called in use, if it has the built-in detector's name."""
INCEPTION = "inception-v3"
CARD, GRAPH, ARRAYS = "card.json", "model.tflite", "arrays.safetensors"
FRUIT_MODEL = Path(__file__).parent / "models" / "fruit.ripemap"
MAX_MEMBER_BYTES = 2**30
# What `zipfile` raises depends on which bytes are damaged.
ZIP_ERRORS = OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error
Preprocessing = Literal["photo", "ink"]


class _AnyCard(BaseModel):
    """The one field that cards of every format have, newer ones included."""

    format: int = FORMAT


class ModelCard(Record):
    """What a model file says about its model: its kind, its labels and how well it scored."""

    format: int = FORMAT
    kind: Literal["classifier", "detector"]
    name: str
    labels: list[str]
    preprocessing: Preprocessing = Field(
        default="photo", description="A photo is resized whole; ink is cut out and centred"
    )
    counts: str | None = Field(
        default=None,
        min_length=1,
        max_length=LONGEST_COUNTS,
        description="What a detector counts, if it says",
    )
    threshold: float = Field(default=0.5, gt=0, lt=1, description="A detector's lowest score")
    accuracy: float | None = Field(default=None, description="On the held-out pictures")
    scores: dict[str, dict[str, float]] = Field(default={}, description="By class or data set")
    credit: str = ""


class ModelFile(NamedTuple):
    """A whole model in memory. `graph` is a LiteRT flatbuffer."""

    card: ModelCard
    graph: bytes
    arrays: Mapping[str, NDArray] = {}
    """A classifier's head, or a detector's float weights, from which training can go on."""
    stored_name: str | None = None
    """The name in its file, if `card` has another."""

    @property
    def stored_card(self) -> ModelCard:
        """The card as its file has it, in the oldest format that can hold it."""
        stored = {
            "name": self.stored_name or self.card.name,
            "format": 2 if self.card.counts else 1,
        }
        return self.card.model_copy(update=stored)

    @property
    def is_built_in_detector(self) -> bool:
        return self.card.name == FRUIT_MODEL_NAME and self.version == _built_in_version()

    @property
    def weights(self) -> list[NDArray]:
        """The arrays in the order of their names, which for a detector is Keras' order."""
        return [self.arrays[name] for name in sorted(self.arrays)]

    @property
    def is_on_inception(self) -> bool:
        """Whether this is Inception V3, or a head that was trained on its features."""
        return self.card.kind == "classifier" and (bool(self.arrays) or self.card.name == INCEPTION)

    @property
    def version(self) -> str:
        """A hash of the model's content.

        Atlases know a model by it, so it must stay the same when the file's format changes.
        """
        card = self.stored_card.model_dump_json(exclude={"format"}, exclude_defaults=True)
        digest = hashlib.sha256(card.encode())
        for part in (self.graph, *(array.tobytes() for array in self.weights)):
            digest.update(part)
        return digest.hexdigest()[:12]


def _read_member(path: Path, member: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(member).file_size > MAX_MEMBER_BYTES:
                raise RipemapError(f"{path}: {member} is over the limit of 1 GB")
            return archive.read(member)
    except ZIP_ERRORS as error:
        raise RipemapError(f"{path}: not a Ripemap model ({error})") from error


def read_card(path: Path) -> ModelCard:
    """Read only a model's card, which is quicker than reading the model."""
    text = _read_member(path, CARD)
    try:
        if _AnyCard.model_validate_json(text).format > FORMAT:
            raise RipemapError(f"{path}: made by a newer Ripemap; upgrade to use it")
        return ModelCard.model_validate_json(text)
    except ValidationError as error:
        raise RipemapError(f"{path}: not a Ripemap model ({first_problem(error)})") from error


def read_model(path: Path) -> ModelFile:
    """Read a model of any format so far. A detector of format 1 does not say what it counts."""
    model = _read_as_stored(path)
    if model.card.name != FRUIT_MODEL_NAME or model.is_built_in_detector:
        return model
    # The atlas and the pipeline know the built-in detector by its name.
    card = model.card.model_copy(update={"name": OWN_FRUIT_NAME})
    return model._replace(card=card, stored_name=model.card.name)


@cache
def _built_in_version() -> str:
    return _read_as_stored(FRUIT_MODEL).version


def _read_as_stored(path: Path) -> ModelFile:
    card = read_card(path)
    try:
        arrays = safetensors.numpy.load(_read_member(path, ARRAYS))
    except safetensors.SafetensorError as error:
        raise RipemapError(f"{path}: not a Ripemap model ({error})") from error
    return ModelFile(card, _read_member(path, GRAPH), arrays)


def write_model(path: Path, model: ModelFile) -> None:
    """Write a model file. Whatever was at `path` stays until the new file is whole."""
    arrays = {name: array.copy(order="C") for name, array in model.arrays.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CARD), model.stored_card.model_dump_json(indent=1))
        archive.writestr(zipfile.ZipInfo(GRAPH), model.graph)
        archive.writestr(zipfile.ZipInfo(ARRAYS), safetensors.numpy.save(arrays))
