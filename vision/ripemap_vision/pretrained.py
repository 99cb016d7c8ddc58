"""Pre-trained weights, by name and pinned revision from huggingface.co or from a folder."""

import os
from pathlib import Path
from typing import NamedTuple

from ripemap_schemas.errors import RipemapError


class HubFile(NamedTuple):
    repository: str
    revision: str
    name: str


INCEPTION = HubFile(
    "timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c", "model.safetensors"
)
IMAGENET_LABELS = HubFile(
    "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19", "config.json"
)
MOBILENET = HubFile(
    "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "331fb803779522b685cf942e15f914fb6741c1eb",
    "model.safetensors",
)


def fetch(file: HubFile, folder: Path | None) -> Path:
    """From `folder`/repository/name or `folder`/name if a folder is given, else from the hub."""
    if folder is not None:
        for path in (folder / file.repository / file.name, folder / file.name):
            if path.is_file():
                return path
        raise RipemapError(f"{folder}: holds no {file.name} of {file.repository}")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(file.repository, file.name, revision=file.revision))
    except Exception as error:
        raise RipemapError(
            f"could not fetch {file.name} of {file.repository} from huggingface.co "
            f"({type(error).__name__}); connect once, or name a folder that holds it with --weights"
        ) from error
