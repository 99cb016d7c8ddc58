"""A model as one file: a zip of its card, its LiteRT graph and its arrays. Nothing is pickled."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from ripemap_schemas.errors import RipemapError, first_problem
from ripemap_schemas.files import replacing
from ripemap_schemas.photo import Record

FORMAT = 1
INCEPTION = "inception-v3"
CARD, GRAPH, ARRAYS = "card.json", "model.tflite", "arrays.safetensors"
FRUIT_MODEL = Path(__file__).parent / "models" / "fruit.ripemap"
MAX_MEMBER_BYTES = 2**30
Preprocessing = Literal["photo", "ink"]


class _AnyCard(BaseModel):
    format: int = FORMAT


class ModelCard(Record):
    format: int = FORMAT
    kind: Literal["classifier", "detector"]
    name: str
    labels: list[str]
    preprocessing: Preprocessing = Field(
        default="photo", description="A photo is resized whole; ink is cut out and centred"
    )
    counts: str | None = Field(default=None, description="What a detector counts, if it says")
    threshold: float = Field(default=0.5, gt=0, lt=1, description="A detector's lowest score")
    accuracy: float | None = Field(default=None, description="On the held-out pictures")
    scores: dict[str, dict[str, float]] = Field(default={}, description="By class or data set")
    credit: str = ""


class ModelFile(NamedTuple):
    card: ModelCard
    graph: bytes
    arrays: Mapping[str, NDArray] = {}
    """A classifier's head, or the float weights from which a detector can be trained on."""

    @property
    def weights(self) -> list[NDArray]:
        """By name, which for a detector is Keras' order."""
        return [self.arrays[name] for name in sorted(self.arrays)]

    @property
    def is_on_inception(self) -> bool:
        """Itself, or a head on its features."""
        return self.card.kind == "classifier" and (bool(self.arrays) or self.card.name == INCEPTION)

    @property
    def version(self) -> str:
        digest = hashlib.sha256(self.card.model_dump_json(exclude_defaults=True).encode())
        for part in (self.graph, *(array.tobytes() for array in self.weights)):
            digest.update(part)
        return digest.hexdigest()[:12]


def _read_member(path: Path, member: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(member).file_size > MAX_MEMBER_BYTES:
                raise RipemapError(f"{path}: {member} is over the limit of 1 GB")
            return archive.read(member)
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise RipemapError(f"{path}: not a Ripemap model ({error})") from error


def read_card(path: Path) -> ModelCard:
    text = _read_member(path, CARD)
    try:
        if _AnyCard.model_validate_json(text).format > FORMAT:
            raise RipemapError(f"{path}: made by a newer Ripemap; upgrade to use it")
        return ModelCard.model_validate_json(text)
    except ValidationError as error:
        raise RipemapError(f"{path}: not a Ripemap model ({first_problem(error)})") from error


def read_model(path: Path) -> ModelFile:
    card = read_card(path)
    try:
        arrays = safetensors.numpy.load(_read_member(path, ARRAYS))
    except safetensors.SafetensorError as error:
        raise RipemapError(f"{path}: not a Ripemap model ({error})") from error
    return ModelFile(card, _read_member(path, GRAPH), arrays)


def write_model(path: Path, model: ModelFile) -> None:
    """Whatever was at `path` stays until the new file is whole."""
    arrays = {name: array.copy(order="C") for name, array in model.arrays.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CARD), model.card.model_dump_json(indent=1))
        archive.writestr(zipfile.ZipInfo(GRAPH), model.graph)
        archive.writestr(zipfile.ZipInfo(ARRAYS), safetensors.numpy.save(arrays))
