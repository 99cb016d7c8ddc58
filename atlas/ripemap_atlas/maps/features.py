"""Read the points, lines and outlines of a map file, whatever its format, in degrees."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely

from ripemap_atlas.arrays import Floats
from ripemap_schemas.errors import RipemapError
from ripemap_schemas.tables import MAX_TABLE_BYTES, NoHeaderError, Table, match_columns, read_table

PLANTS = ("tree", "vine", "plant", "pole")
TEXTS = {
    "tree_id": (
        *(p + end for p in PLANTS for end in ("id", "no", "nr", "number", "name", "")),
        "id",
        "name",
        "label",
        "point",
        "tag",
    ),
    "row": tuple(
        start + "row" + end
        for start in ("", *PLANTS)
        for end in ("", "id", "no", "nr", "num", "number", "name")
    ),
    "block": tuple(
        name + end
        for name in ("block", "parcel", "plot", "field")
        for end in ("", "id", "name", "no")
    ),
    "variety": ("variety", "cultivar", "varietyname", "cv"),
    "name": ("name", "id", "label"),
    "height_of_what": ("height",),
}
# Shapefiles cut names at ten letters.
NUMBERS = {
    "position": ("position", "pos", "positioninrow", "treeinrow"),
    "height_m": ("heightm", "treeheight", "treeheigh", "treeheightm", "canopyheight"),
    "width_m": ("widthm", "canopywidth", "canopywid", "canopywidthm"),
    "ground_m": ("groundm", "z", "elevation", "elevationm", "elev", "altitude", "alt"),
    "tree_spacing": ("treespacing", "treespacingm", "treespaci", "spacing", "spacingm"),
    "row_spacing": ("rowspacing", "rowspacingm", "rowspacin"),
    "row_bearing": ("rowbearing", "rowbearin", "bearing", "rowdirection"),
}
PLACES = {
    "lon": ("lon", "longitude", "long", "lng", "x", "easting", "east", "pointx"),
    "lat": ("lat", "latitude", "y", "northing", "north", "pointy"),
    "wkt": ("wkt", "geometry", "geom"),
}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
ZIPPED_SUFFIXES = (".shp", ".kml", ".geojson", ".gpkg")
WGS84 = 4326


def read_features(path: Path, crs: str | None = None) -> pd.DataFrame:
    """The `TEXTS` and `NUMBERS` columns, and `geometry` in single parts.

    `crs` overrides the file's.
    """
    if not path.is_file():
        raise RipemapError(f"{path}: no such file")
    try:
        layers = (
            [_read_sheet(path)]
            if path.suffix.lower() in TABLE_SUFFIXES
            else list(_read_layers(path))
        )
        parts = [_in_degrees(path, layer, crs).explode() for layer in layers if len(layer)]
    except (
        pyogrio.errors.DataSourceError,
        pyogrio.errors.DataLayerError,
        zipfile.BadZipFile,
        shapely.errors.GEOSException,
        UnicodeDecodeError,
    ) as error:
        raise RipemapError(
            f"{path}: not a readable map ({str(error).partition(';')[0]})"
        ) from error
    except pyproj.exceptions.ProjError as error:
        raise RipemapError(f"{path}: its coordinate system cannot be used ({error})") from error
    if not parts:
        raise RipemapError(f"{path}: holds no tree points, row lines or block outlines")
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def read_points(path: Path, crs: str | None = None) -> Floats:
    """Rows of (lon, lat), in the file's order."""
    geometry = read_features(path, crs).geometry
    if shapely.get_dimensions(geometry).any():
        raise RipemapError(f"{path}: holds lines or outlines, where points are expected")
    return shapely.get_coordinates(geometry)


def _columns(table: Table) -> dict[str, object]:
    blank = [""] * len(table.lines)
    texts = {
        name: pd.Series([text or None for text in table.cells.get(name, blank)], dtype=object)
        for name in TEXTS
    }
    return {**texts, **{name: np.array(table.numbers(name), float) for name in NUMBERS}}


def _read_sheet(path: Path) -> geopandas.GeoDataFrame:
    try:
        table = read_table(path, TEXTS | NUMBERS | PLACES, ("lon", "lat"))
    except NoHeaderError as no_coordinates:
        try:
            table = read_table(path, TEXTS | NUMBERS | PLACES, ("wkt",))
        except NoHeaderError:
            raise no_coordinates from None
        geometry = shapely.from_wkt([text or None for text in table.cells["wkt"]])
    else:
        xy = np.array([table.numbers("lon"), table.numbers("lat")], float).T
        geometry = np.where(np.isfinite(xy.sum(axis=1)), shapely.points(xy), np.array(None))
    if (missing := shapely.is_missing(geometry)).any():
        raise RipemapError(f"{path}, line {table.lines[missing.argmax()]}: has no coordinates")
    return geopandas.GeoDataFrame(_columns(table), geometry=geometry)


def _read_layers(path: Path) -> Iterator[geopandas.GeoDataFrame]:
    for source in _sources(path):
        for layer, kind in pyogrio.list_layers(source):
            if kind is None:
                continue
            with warnings.catch_warnings(action="ignore"):
                read = pyogrio.read_dataframe(
                    source, layer=layer, fid_as_index=True, datetime_as_string=True
                )
            if (
                path.suffix.lower().endswith("json")
                and "id" not in read
                and list(read.index) != list(range(len(read)))
            ):
                read["id"] = read.index  # GDAL takes a feature's numeric id for its own.
            read = read.dropna(axis=1, how="all") if read.geometry.notna().any() else read
            found = match_columns(read.columns, TEXTS | NUMBERS)
            cells = {
                name: [_text(value) for value in read.iloc[:, index].tolist()]
                for name, index in found.items()
            }
            table = Table(path, list(range(1, len(read) + 1)), cells, "feature")
            if (missing := (read.geometry.isna() | read.geometry.is_empty).to_numpy()).any():
                raise RipemapError(f"{path}, feature {missing.argmax() + 1}: has no coordinates")
            yield geopandas.GeoDataFrame(
                _columns(table), geometry=read.geometry.to_numpy(), crs=read.crs
            )


def _sources(path: Path) -> list[str]:
    if path.suffix.lower() not in (".zip", ".kmz"):
        return [str(path.absolute())]
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 4 * MAX_TABLE_BYTES:
            raise RipemapError(f"{path}: unpacks to more than {4 * MAX_TABLE_BYTES // 2**30} GB")
        names = [name for name in sorted(archive.namelist()) if not Path(name).name.startswith(".")]
    return [
        f"/vsizip/{{{path.absolute()}}}/{name}"
        for name in names
        if name.lower().endswith(ZIPPED_SUFFIXES)
    ]


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    # A column of whole numbers with one empty cell is read as floats.
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    )


def _in_degrees(
    path: Path, layer: geopandas.GeoDataFrame, crs: str | None
) -> geopandas.GeoDataFrame:
    layer = layer.set_crs(crs or layer.crs or WGS84, allow_override=True)
    west, south, east, north = layer.total_bounds
    if (
        layer.crs.is_geographic
        and max(-south, north) > 90 >= max(-west, east)
        and max(-south, north) <= 180
    ):
        raise RipemapError(
            f"{path}: has latitudes beyond 90 degrees; longitude and latitude look swapped"
        )
    if layer.crs.is_geographic and max(-south, north, -west / 4, east / 4) > 90:
        raise RipemapError(
            f"{path}: its coordinates are not degrees; name their system, as in `ripemap map "
            f"{path.name} --crs EPSG:32632`"
        )
    layer = layer.to_crs(WGS84)
    if not np.isfinite(layer.total_bounds).all():
        raise RipemapError(f"{path}: has coordinates outside its coordinate system")
    return layer
