"""Fetch pre-trained weights from huggingface.co at pinned revisions, or find them in a folder."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from ripemap_common.errors import RipemapError


class HubFile(NamedTuple):
    """One file of a repository on huggingface.co, with the checksum that it must have."""

    repository: str
    revision: str
    name: str
    sha256: str

    def is_at(self, path: Path) -> bool:
        """Say whether `path` holds this file, whole."""
        try:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except OSError:
            return False


INCEPTION = HubFile(
    "timm/inception_v3.tv_in1k",
    "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "model.safetensors",
    "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
)
IMAGENET_LABELS = HubFile(
    "microsoft/resnet-50",
    "34c2154c194f829b11125337b98c8f5f9965ff19",
    "config.json",
    "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e",
)
MOBILENET = HubFile(
    "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "331fb803779522b685cf942e15f914fb6741c1eb",
    "model.safetensors",
    "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
)


def fetch(file: HubFile, folder: Path | None) -> Path:
    """Give the path of a file, downloading and checking it unless `folder` is given.

    In a folder it is looked for as repository/name and then as name, and is not checked.
    """
    if folder is not None:
        for path in (folder / file.repository / file.name, folder / file.name):
            if path.is_file():
                return path
        raise RipemapError(f"{folder}: holds no {file.name} of {file.repository}")
    # The hub's client keeps a copy of its own, and never checks it again.
    for again in (False, True):
        if file.is_at(path := _download(file, again)):
            return path
    raise RipemapError(f"{path}: fails its checksum, even when fetched again; it is not used")


def _download(file: HubFile, again: bool) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(
            hf_hub_download(
                file.repository, file.name, revision=file.revision, force_download=again
            )
        )
    except Exception as error:
        raise RipemapError(
            f"could not fetch {file.name} of {file.repository} from huggingface.co "
            f"({type(error).__name__}); connect once, or name a folder that holds it with --weights"
        ) from error
