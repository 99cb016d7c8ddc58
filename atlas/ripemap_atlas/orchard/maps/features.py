"""Read the points, lines and outlines of a map file, whatever its format, in degrees."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.maps.columns import COLUMNS, Layer, attributes
from ripemap_atlas.orchard.maps.coordinates import LOCAL_GRID, WGS84, height_unit_m, in_degrees
from ripemap_atlas.orchard.maps.kml import read_kml
from ripemap_atlas.orchard.maps.notices import Notify, describe_features, listed
from ripemap_atlas.orchard.maps.sheets import read_sheets
from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import MAX_TABLE_BYTES, Table, match_columns

FORMATS = "Ripemap reads GeoJSON, GeoPackage, Shapefile (zipped too), KML, KMZ, CSV and xlsx"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
GIS_SUFFIXES = (".shp", ".geojson", ".gpkg")
NOT_READ_IN_A_ZIP = (*TABLE_SUFFIXES, ".kmz", ".zip", ".dxf", ".gpx")
GPX_TRAILS = ("tracks", "track_points")
NO_FEATURES = "holds no tree points, row lines or block outlines"


def read_features(path: Path, crs: str | None, notify: Notify) -> pd.DataFrame:
    """Read a map file as a table, with a record for each single point, line or outline.

    Beside the `TEXTS` and `NUMBERS`, it has the `geometry` in (lon, lat) or None, the `place` in
    the file, the `folders` around it, `is_folder`, and numbers for its `layer` and `feature`. `crs`
    overrides the file's.
    """
    if not path.is_file():
        raise RipemapError(f"{path}: no such file")
    try:
        layers = [layer for layer in _layers(path, notify) if layer.table.lines]
        parts = [_features(path, layer, crs, len(layers) > 1, notify) for layer in layers]
    except (
        pyogrio.errors.DataSourceError,
        pyogrio.errors.DataLayerError,
        zipfile.BadZipFile,
        zlib.error,
        shapely.errors.GEOSException,
        UnicodeDecodeError,
    ) as error:
        cause = str(error).partition(";")[0]
        raise RipemapError(f"{path}: not a readable map ({cause}). {FORMATS}") from error
    except pyproj.exceptions.ProjError as error:
        raise RipemapError(f"{path}: its coordinate system cannot be used ({error})") from error
    if not parts:
        return pd.DataFrame()
    features = pd.concat([p.assign(layer=n) for n, p in enumerate(parts)], ignore_index=True)
    return _single_parts(features.assign(feature=features.index))


def read_points(path: Path, crs: str | None = None) -> Floats:
    """Read a file of points as (N, 2) of (lon, lat), in the file's order."""
    features = read_features(path, crs, lambda _: None)
    if features.empty:
        raise RipemapError(f"{path}: holds no points")
    if (missing := features.geometry.isna()).any():
        raise RipemapError(f"{path}: has no coordinates for {describe_features(features[missing])}")
    if shapely.get_dimensions(features.geometry).any():
        raise RipemapError(f"{path}: holds lines or outlines, where points are expected")
    return shapely.get_coordinates(features.geometry)


def _layers(path: Path, notify: Notify) -> Iterator[Layer]:
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return read_sheets(path, notify)
    if suffix in (".zip", ".kmz"):
        return _zipped_layers(path, notify)
    if suffix == ".kml":
        _check_kml_size(path, path.stat().st_size)
        return read_kml(path, path.read_bytes(), notify)
    return _gis_layers(path, str(path.absolute()), notify)


def _check_kml_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise RipemapError(f"{path}: its KML is over the limit of {MAX_TABLE_BYTES // 2**20} MB")


def _zipped_layers(path: Path, notify: Notify) -> Iterator[Layer]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > 4 * MAX_TABLE_BYTES:
            raise RipemapError(f"{path}: unpacks to more than {4 * MAX_TABLE_BYTES // 2**30} GB")
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise RipemapError(f"{path}: has a password; unpack it first")
        names = [name for name in sorted(archive.namelist()) if not Path(name).name.startswith(".")]
        kml = [name for name in names if name.lower().endswith(".kml")]
        if unread := [name for name in names if name.lower().endswith(NOT_READ_IN_A_ZIP)]:
            notify(f"left out files that are read only once unpacked: {listed(unread)}")
        for name in names:
            if name in kml:
                _check_kml_size(path, archive.getinfo(name).file_size)
                yield from read_kml(path, archive.read(name), notify, name, kml)
            elif name.lower().endswith((*GIS_SUFFIXES, ".gdb/gdb")):
                # A file geodatabase is a folder, with a file called "gdb" in it.
                source = f"/vsizip/{{{path.absolute()}}}/{name.removesuffix('/gdb')}"
                yield from _gis_layers(path, source, notify)


def _gis_layers(path: Path, source: str, notify: Notify) -> Iterator[Layer]:
    """Read the layers of a source that GDAL opens."""
    for layer, kind in pyogrio.list_layers(source):
        if kind is None:
            if layer != "layer_styles":
                notify(f'left out the table "{layer}", which has no geometry')
            continue
        with warnings.catch_warnings(record=True, action="always") as remarks:
            read = pyogrio.read_dataframe(
                source, layer=layer, fid_as_index=True, datetime_as_string=True, on_invalid="fix"
            )
        if any("Several features with id" in str(remark.message) for remark in remarks):
            notify("its features' ids repeat, so the repeats are given new numbers")
        if path.suffix.lower() == ".gpx" and layer in GPX_TRAILS and len(read):
            notify(f'left out "{layer}", which show where someone walked')
            continue
        if (
            path.suffix.lower().endswith("json")
            and "id" not in read
            and list(read.index) != list(range(len(read)))
        ):
            read["id"] = read.index  # GDAL takes a feature's numeric id for its own.
        geometry, crs = read.geometry.to_numpy(), read.crs
        read = pd.DataFrame(read).dropna(axis=1, how="all")
        cells = {
            name: [_text(value) for value in read.iloc[:, index].tolist()]
            for name, index in match_columns(read.columns, COLUMNS).items()
        }
        table = Table(path, list(range(1, len(read) + 1)), cells, "feature")
        yield Layer(table, geometry, crs, (str(layer),))


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    # A column of whole numbers with one empty cell is read as floats.
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    )


def _features(
    path: Path, layer: Layer, crs: str | None, several: bool, notify: Notify
) -> pd.DataFrame:
    """Convert one layer to features in degrees. `several` says that the file has other layers."""
    if not (crs or layer.crs or layer.is_folder or path.suffix.lower() in TABLE_SUFFIXES):
        if path.suffix.lower() not in (*GIS_SUFFIXES, ".zip", ".json"):
            raise RipemapError(f"{path}: has no coordinate system. {FORMATS}. {LOCAL_GRID}")
        notify("has no coordinate system, so its coordinates are taken as longitude and latitude")
    system = pyproj.CRS(crs or layer.crs or WGS84)
    table = attributes(layer, height_unit_m(system), notify)
    within = f" of {layer.folders[-1]}" if several and not layer.is_folder else ""
    return table.assign(
        geometry=in_degrees(path, _with_coordinates(layer.geometry), system, notify),
        place=[f"{layer.table.unit} {line}{within}" for line in layer.table.lines],
        folders=[layer.folders] * len(table),
        is_folder=layer.is_folder,
    )


def _with_coordinates(geometry: np.ndarray) -> np.ndarray:
    """Put None for each shape that is empty, or has a NaN or the (0, 0) of a GPS with no fix."""
    xy, owners = shapely.get_coordinates(geometry, return_index=True)
    unusable = shapely.is_empty(geometry)
    unusable[owners[~np.isfinite(xy).all(axis=1)]] = True
    # On a local grid (0, 0) is a corner, with other points close by.
    others = xy[xy.any(axis=1) & np.isfinite(xy).all(axis=1)]
    if len(others) and np.ptp(others, axis=0).max() < np.abs(others).max() / 2:
        unusable[owners[~xy.any(axis=1)]] = True
    return np.where(unusable, np.array(None), geometry)


def _single_parts(features: pd.DataFrame) -> pd.DataFrame:
    """Split collections, however deeply they nest, keeping the file's order."""
    while (shapely.get_type_id(features.geometry) >= shapely.GeometryType.MULTIPOINT).any():
        parts, owners = shapely.get_parts(features.geometry.to_numpy(), return_index=True)
        split = features.iloc[owners].assign(geometry=parts)[~shapely.is_empty(parts)]
        features = pd.concat([split, features[features.geometry.isna()]])
        features = features.sort_index(kind="stable").reset_index(drop=True)
    return features
