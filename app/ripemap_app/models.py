"""Turn what `--model` names into model files."""

import hashlib
import shlex
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from ripemap.output import console
from ripemap_app.runtime.cache import cached, filling
from ripemap_app.runtime.child_processes import Child
from ripemap_common.errors import RipemapError
from ripemap_common.files import replacing
from ripemap_schemas.examined import FRUIT_MODEL_NAME
from ripemap_vision import pretrained
from ripemap_vision.model_file import FRUIT, FRUIT_MODEL, INCEPTION, ModelFile, read_model

REFUSED = 3
CONVERSION = 3
"""Goes up when the converted graph changes, so that the cache is not used."""


def model_files(names: Sequence[str], weights: Path | None) -> list[Path]:
    """Both built-in models, if there are no names."""
    names = names or (INCEPTION, FRUIT_MODEL_NAME)
    paths = [_model_file(name, weights) for name in dict.fromkeys(names)]
    models = [read_model(path) for path in paths]
    files = {path.resolve().name for path in paths}
    if min(len({model.card.name for model in models}), len(files)) < len(paths):
        raise RipemapError(
            f"two of the models or their files have the same name: {', '.join(names)}"
        )
    for model, path in zip(models, paths, strict=True):
        if model.card.kind == "detector" and not (model.card.counts or model.is_built_in_detector):
            warnings.warn(f"{path}: {what_it_counts(model, path)}", stacklevel=1)
    return paths


def what_it_counts(detector: ModelFile, path: Path) -> str:
    """Tell a grower what a detector counts, and what follows for the trees."""
    counts, command = detector.card.counts, f"ripemap model {shlex.quote(str(path))} --counts"
    if counts == FRUIT or detector.is_built_in_detector:
        return "This detector counts fruit, so its counts go on the trees."
    if counts:
        return (
            f'This detector counts "{counts}", so it never gives the trees\' fruit count. '
            f"If that is a fruit, say so with `{command} fruit`."
        )
    return (
        "This detector does not say what it counts, so it is taken to count fruit only where no "
        f"other detector does. Say what it counts with `{command} fruit`, or another word such as "
        "blossom."
    )


def model_of_kind(name: str, kind: str, weights: Path | None = None) -> Path:
    path = _model_file(name, weights)
    if (found := read_model(path).card.kind) != kind:
        raise RipemapError(f"--model {name}: is a {found}, and this command needs a {kind}")
    return path


def _model_file(name: str, weights: Path | None) -> Path:
    if name == INCEPTION:
        return _inception(weights)
    if name == FRUIT_MODEL_NAME:
        if Path(name).is_file():
            warnings.warn(
                f"`{name}` means the built-in detector. For the file of that name, give "
                f"--model ./{name}",
                stacklevel=1,
            )
        return FRUIT_MODEL
    if not Path(name).is_file():
        raise RipemapError(f"--model {name}: not {INCEPTION}, {FRUIT_MODEL_NAME} or a model file")
    return Path(name)


def float_inception(weights: Path | None) -> Path:
    """Its float weights, for a GPU. They are kept with the rest, which `fetch` makes complete."""
    if weights:
        return pretrained.fetch(pretrained.INCEPTION, weights)
    path = cached("models") / f"{INCEPTION}-{pretrained.INCEPTION.revision[:12]}.safetensors"
    if not pretrained.INCEPTION.is_at(path):
        with filling(path), replacing(path) as draft:
            shutil.copyfile(pretrained.fetch(pretrained.INCEPTION, None), draft)
    return path


def _inception(weights: Path | None) -> Path:
    """Converted once, in a process of its own: TensorFlow is loud, and keeps its memory."""
    sources = (pretrained.INCEPTION, pretrained.IMAGENET_LABELS)
    origin = pretrained.INCEPTION.revision
    if weights:
        origin = hashlib.sha256(pretrained.fetch(sources[0], weights).read_bytes()).hexdigest()
    folder = cached("models")
    path = folder / f"{INCEPTION}-{origin[:12]}-{CONVERSION}.ripemap"
    if _is_whole(path):
        return path
    with filling(path):
        # Another command may have made it while this one waited for the lock.
        if _is_whole(path):
            return path
        if path.exists():
            console.print(f"{path} is damaged, so it is made again.")
        console.print("Fetching Inception V3 and converting it to int8, once.")
        files = [pretrained.fetch(source, weights) for source in sources]
        with Child(
            [sys.executable, "-P", "-m", __name__, *files, path], folder / "convert.log"
        ) as child:
            status = child.status(None)
    if status == REFUSED:
        raise RipemapError(child.log.read_text().splitlines()[-1])
    if status:
        raise RipemapError(f"Inception V3 could not be converted; see {child.log}")
    return path


def _is_whole(model: Path) -> bool:
    """Reading a model checks the checksum of each part of it."""
    try:
        read_model(model)
    except RipemapError:
        return False
    return True


def _convert(weights: Path, labels: Path, out: Path) -> None:
    from ripemap_vision.model_file import write_model
    from ripemap_vision.training.networks.inception import convert_inception

    try:
        write_model(out, convert_inception(weights, labels))
    except RipemapError as error:
        print(" ".join(str(error).split()))
        sys.exit(REFUSED)


if __name__ == "__main__":
    _convert(*map(Path, sys.argv[1:]))
