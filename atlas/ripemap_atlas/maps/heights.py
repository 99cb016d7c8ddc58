"""Ground heights from a GeoTIFF."""

from pathlib import Path

import numpy as np

from ripemap_atlas.arrays import Floats
from ripemap_atlas.frame import wrap_degrees
from ripemap_atlas.maps.features import WGS84
from ripemap_schemas.errors import RipemapError


def heights_from(path: Path, lon_lat: Floats) -> Floats:
    import rasterio
    from rasterio.vrt import WarpedVRT

    try:
        with (
            rasterio.open(path.absolute(), driver="GTiff") as source,
            WarpedVRT(source, crs=f"EPSG:{WGS84}") as degrees,
        ):
            columns, rows = ~degrees.transform @ (wrap_degrees(lon_lat[:, 0]), lon_lat[:, 1])
            cells = np.floor([rows, columns]).astype(int)
            if (cells < 0).any() or (cells.max(axis=1) >= degrees.shape).any():
                raise RipemapError(f"{path}: does not cover the whole orchard map")
            window = tuple((int(line.min()), int(line.max()) + 1) for line in cells)
            heights = degrees.read(1, window=window, masked=True).astype(float).filled(np.nan)
    except rasterio.errors.RasterioError as error:
        raise RipemapError(f"{path}: not a readable GeoTIFF ({error})") from error
    return heights[tuple(cells - cells.min(axis=1, keepdims=True))]
