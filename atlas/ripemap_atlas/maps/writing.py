"""Write maps for people to correct, and boundaries for a pilot's app."""

import re
from collections.abc import Sequence
from pathlib import Path

import geopandas
import pandas as pd
import pyogrio
import shapely

from ripemap_atlas.maps.features import WGS84
from ripemap_schemas.errors import RipemapError

DRIVERS = {".geojson": "GeoJSON", ".gpkg": "GPKG", ".kml": "KML"}


def write_features(path: Path, table: pd.DataFrame, geometry: Sequence[shapely.Geometry]) -> None:
    """Never over an existing file, which may hold someone's corrections."""
    if path.suffix.lower() not in DRIVERS:
        raise RipemapError(f"{path}: the name must end in {', '.join(DRIVERS)}")
    if path.exists():
        raise RipemapError(f"{path}: exists already; choose another name")
    features = geopandas.GeoDataFrame(
        table.dropna(axis=1, how="all"), geometry=list(geometry), crs=WGS84
    )
    try:
        features.to_file(path, driver=DRIVERS[path.suffix.lower()])
    except pyogrio.errors.DataSourceError as error:
        raise RipemapError(f"{path}: cannot be written ({error})") from error


def write_boundaries(
    folder: Path, names: Sequence[str], outlines: Sequence[shapely.Polygon]
) -> None:
    """One file a block, because pilots' apps take one outline from a file."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, outline) in enumerate(zip(names, outlines, strict=True), 1):
        safe = re.sub(r"\W+", "-", name)[:60]
        path = folder / f"{number}-{safe}.kml"
        path.unlink(missing_ok=True)
        write_features(path, pd.DataFrame({"Name": [name]}), [outline])
