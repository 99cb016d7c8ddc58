"""Ripemap from Python. Only this and `ripemap.ml` are public; see docs/api.md."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame


def read_atlas(path: str | PathLike[str], layer: str = "trees") -> "pd.DataFrame":
    """Read a layer as a GeoDataFrame in EPSG:4326; `rejects` has no geometry.

    `path` may be a postgresql:// URL. It is safe to call while a stream writes.
    """
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.export.layer_files import read_layer
    from ripemap_atlas.store.address import Address

    with open_atlas(Address(path)) as atlas:
        return read_layer(atlas, layer)


def examine_photos(
    photos: "DataFrame",
    column: str = "content",
    models: Sequence[str] = (),
    fruit_mm: float = DEFAULT_FRUIT_MM,
) -> "DataFrame":
    """Replace a column of JPEG bytes with `photo_id`, `tags`, `labels`, `fruit` and `error`.

    The frame may be a batch or a stream, in a classic session or over Spark Connect. `models` are
    as for `--model`. Ripemap must be installed on the workers.
    """
    from ripemap_app.models import model_files
    from ripemap_streaming.dataframe_api import with_predictions

    return with_predictions(photos, column, model_files(models, None), fruit_mm)
