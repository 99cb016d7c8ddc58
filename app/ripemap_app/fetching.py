"""Fill the cache, so that later commands need no internet."""

from pathlib import Path

from ripemap_app.inception import float_inception
from ripemap_app.models import model_files
from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.jars import jar_paths


def fetch_everything(weights: Path | None, progress: Progress = SILENT) -> list[Path]:
    """Fetch Kafka's jars and the built-in models, and say where they are."""
    return [
        jar_paths("broker", progress)[0].parent,
        jar_paths("spark", progress)[0].parent,
        *model_files((), weights),
        float_inception(weights),
    ]
