"""Fetch Inception V3 into the cache, and convert it to an int8 model file.

The conversion runs this module as a program, because TensorFlow is loud and keeps its memory.
"""

import hashlib
import logging
import shutil
import sys
from pathlib import Path

from ripemap_app.runtime.cache import cached, filling
from ripemap_app.runtime.child_processes import Child
from ripemap_common.errors import RipemapError
from ripemap_common.files import replacing
from ripemap_vision import pretrained
from ripemap_vision.model_file import INCEPTION, read_model

log = logging.getLogger(__name__)
REFUSED = 3
"""The converter's exit status when the last line of its log is a message for the user."""
CONVERSION_VERSION = 3
"""Goes up when the converted graph changes, so that the cache is not used."""


def float_inception(weights: Path | None) -> Path:
    """Give the file of the float weights, which a GPU uses, from `weights` or the cache."""
    if weights:
        return pretrained.fetch(pretrained.INCEPTION, weights)
    path = cached("models") / f"{INCEPTION}-{pretrained.INCEPTION.revision[:12]}.safetensors"
    if not pretrained.INCEPTION.is_at(path):
        with filling(path), replacing(path) as draft:
            shutil.copyfile(pretrained.fetch(pretrained.INCEPTION, None), draft)
    return path


def int8_inception(weights: Path | None) -> Path:
    """Give the model file in the cache, and make it first if it is missing or damaged."""
    sources = (pretrained.INCEPTION, pretrained.IMAGENET_LABELS)
    origin = pretrained.INCEPTION.revision
    if weights:
        origin = hashlib.sha256(pretrained.fetch(sources[0], weights).read_bytes()).hexdigest()
    folder = cached("models")
    path = folder / f"{INCEPTION}-{origin[:12]}-{CONVERSION_VERSION}.ripemap"
    if _is_whole(path):
        return path
    with filling(path):
        # Another command may have made it while this one waited for the lock.
        if _is_whole(path):
            return path
        if path.exists():
            log.warning("%s is damaged, so it is made again.", path)
        log.info("Fetching Inception V3 and converting it to int8, once.")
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
    """Say whether a model can be read, which checks the checksum of each part of it."""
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
        # This is the converter's process, whose output is its log.
        sys.stdout.write(" ".join(str(error).split()) + "\n")
        sys.exit(REFUSED)


if __name__ == "__main__":
    _convert(*map(Path, sys.argv[1:]))
