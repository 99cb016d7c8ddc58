"""Ripemap's own folders: one for what can be fetched again, and one for what cannot."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_state_path


def cache_folder(name: str) -> Path:
    return _made(Path(os.environ.get("RIPEMAP_CACHE") or user_cache_path("ripemap"), name))


def state_folder(name: str) -> Path:
    return _made(Path(os.environ.get("RIPEMAP_STATE") or user_state_path("ripemap"), name))


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder.absolute()
