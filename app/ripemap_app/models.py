"""Turn what `--model` names into model files."""

import shlex
import warnings
from collections.abc import Sequence
from pathlib import Path

from ripemap_app.inception import float_inception, int8_inception
from ripemap_common.errors import RipemapError
from ripemap_schemas.examined import FRUIT, FRUIT_MODEL_NAME
from ripemap_vision.model_file import FRUIT_MODEL, INCEPTION, ModelFile, read_model


def model_files(names: Sequence[str], weights: Path | None) -> list[Path]:
    """Give the file of each named model, or of both built-in models if none is named."""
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
    """Give the file of one model, which must be of that kind: "classifier" or "detector"."""
    path = _model_file(name, weights)
    if (found := read_model(path).card.kind) != kind:
        raise RipemapError(f"--model {name}: is a {found}, and this command needs a {kind}")
    return path


def _model_file(name: str, weights: Path | None) -> Path:
    if name == INCEPTION:
        return int8_inception(weights)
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


def float_weights(models: Sequence[Path], weights: Path | None) -> Path | None:
    """Give Inception's float weights for a GPU, if any of the models is built on Inception."""
    needed = any(read_model(path).is_on_inception for path in models)
    return float_inception(weights) if needed else None
