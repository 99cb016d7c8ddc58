"""Where fetched jars and converted models are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("RIPEMAP_CACHE") or user_cache_path("ripemap")).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
