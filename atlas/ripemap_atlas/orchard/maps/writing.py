"""Write maps for people to correct, and boundaries for a pilot's app."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import geopandas
import pandas as pd
import pyogrio
import shapely

from ripemap_atlas.orchard.maps.coordinates import WGS84
from ripemap_common.errors import RipemapError
from ripemap_common.files import replacing

DRIVERS = {".geojson": "GeoJSON", ".gpkg": "GPKG", ".kml": "KML"}


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which becomes `path` only if nothing fails. Errors name `path`."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise RipemapError(f"{path}: cannot be written ({error.strerror or error})") from error
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        # GDAL's text can be a whole SQL statement, and often leaves the cause out.
        cause = textwrap.shorten(str(error), 80, placeholder="...")
        raise RipemapError(f"{path}: cannot be written; is the disk full? ({cause})") from error


def write_layer(features: geopandas.GeoDataFrame, path: Path, **options: object) -> None:
    """Write one layer, in the format of the path's suffix, with the driver's `options`.

    GDAL's drivers ignore some failed writes, so they write to memory and Python writes the file.
    """
    content = io.BytesIO()
    driver = DRIVERS[path.suffix.lower()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Layer name .* adjusted")
        pyogrio.write_dataframe(features, content, path.stem, driver, **options)
    path.write_bytes(content.getbuffer())


def write_features(path: Path, table: pd.DataFrame, geometry: Sequence[shapely.Geometry]) -> None:
    """Write a map, but never over an existing file, which may hold someone's corrections."""
    if path.suffix.lower() not in DRIVERS:
        raise RipemapError(f"{path}: the name must end in {', '.join(DRIVERS)}")
    if path.exists():
        raise RipemapError(f"{path}: exists already; choose another name")
    features = geopandas.GeoDataFrame(
        table.dropna(axis=1, how="all"), geometry=list(geometry), crs=WGS84
    )
    with whole_file(path) as draft:
        write_layer(features, draft)


def write_boundaries(
    folder: Path, names: Sequence[str], outlines: Sequence[shapely.Polygon]
) -> None:
    """Write one KML file for each block, because pilots' apps take one outline from a file."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, outline) in enumerate(zip(names, outlines, strict=True), 1):
        safe = re.sub(r"\W+", "-", name)[:60]
        block = geopandas.GeoDataFrame({"Name": [name]}, geometry=[outline], crs=WGS84)
        with whole_file(folder / f"{number}-{safe}.kml") as draft:
            write_layer(block, draft)
