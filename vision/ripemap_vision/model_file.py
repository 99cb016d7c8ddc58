"""A model as one file: a zip of its card, as JSON, and its LiteRT graph. Nothing is pickled."""

import hashlib
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from ai_edge_litert.interpreter import Interpreter
from pydantic import Field, ValidationError

from ripemap_schemas.errors import RipemapError, first_problem
from ripemap_schemas.photo import Record

FORMAT = 1
CARD, GRAPH = "card.json", "model.tflite"
FRUIT_MODEL = Path(__file__).parent / "models" / "fruit.ripemap"
MAX_MEMBER_BYTES = 2**30


class ModelCard(Record):
    format: int = FORMAT
    kind: Literal["classifier", "detector"]
    name: str
    labels: list[str]
    threshold: float = Field(default=0.5, gt=0, lt=1, description="A detector's lowest score")
    scores: dict[str, dict[str, float]] = Field(default={}, description="On each validation set")
    credit: str = ""


class ModelFile(NamedTuple):
    card: ModelCard
    graph: bytes

    @property
    def version(self) -> str:
        return hashlib.sha256(self.card.model_dump_json().encode() + self.graph).hexdigest()[:12]

    def interpreter(self) -> Interpreter:
        return Interpreter(model_content=self.graph, num_threads=1)


def read_member(path: Path, member: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(member).file_size > MAX_MEMBER_BYTES:
                raise RipemapError(f"{path}: {member} is over the limit of 1 GB")
            return archive.read(member)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise RipemapError(f"{path}: not a Ripemap model ({error})") from error


def read_card(path: Path) -> ModelCard:
    try:
        card = ModelCard.model_validate_json(read_member(path, CARD))
    except ValidationError as error:
        raise RipemapError(f"{path}: not a Ripemap model ({first_problem(error)})") from error
    if card.format > FORMAT:
        raise RipemapError(f"{path}: made by a newer Ripemap; upgrade to use it")
    return card


def read_model(path: Path) -> ModelFile:
    return ModelFile(read_card(path), read_member(path, GRAPH))


def write_model(path: Path, model: ModelFile) -> None:
    """Whatever was at `path` stays until the new file is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder, path.name)
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(CARD), model.card.model_dump_json(indent=1))
            archive.writestr(zipfile.ZipInfo(GRAPH), model.graph)
        draft.replace(path)
