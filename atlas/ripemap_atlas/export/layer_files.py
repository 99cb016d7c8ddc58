"""Read the atlas's layers as GeoDataFrames, and write them as files for other programs."""

import io
from collections.abc import Iterator
from pathlib import Path

import geopandas
import pandas as pd
import pyogrio

from ripemap_atlas.export.qgis_styles import style_table
from ripemap_atlas.orchard.maps.coordinates import WGS84
from ripemap_atlas.orchard.maps.writing import whole_file, write_layer
from ripemap_atlas.store import layers
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import as_cell

CHUNK_ROWS = 200_000
SHEET_ROWS = 1_048_575
PANDAS_TYPES = {"INTEGER": "Int64", "REAL": "float64", "TEXT": "string"}


def _chunks(atlas: Store, layer: str) -> Iterator[pd.DataFrame]:
    """Yield a layer in parts. Even an empty layer gives one, so that it keeps its columns."""
    types = {
        name: PANDAS_TYPES[kind] for name, kind in layers.columns_of(layer).items() if name != "fid"
    }
    after = 0
    while True:
        rows = layers.read_page(atlas, layer, layers.Query(after=after), CHUNK_ROWS)
        table = pd.DataFrame(
            map(tuple, rows), columns=list(map(str, rows[0]._fields)) if rows else list(types)
        )[list(types)].astype(types)
        yield (
            geopandas.GeoDataFrame(table, geometry=layers.geometry_of(rows), crs=WGS84)
            if layers.shape_of(layer)
            else table
        )
        if len(rows) < CHUNK_ROWS:
            return
        after = rows[-1].fid


def read_layer(atlas: Store, layer: str) -> pd.DataFrame:
    """Read a whole layer, as a GeoDataFrame if it has shapes."""
    with atlas.reading():
        return pd.concat(_chunks(atlas, layer), ignore_index=True)


def export(atlas: Store, out: Path, layer: str | None) -> None:
    """Write a file in the format of its suffix, whole or not at all.

    Without `layer`, a GeoPackage has them all and the rest have trees.
    """
    suffix = out.suffix.lower()
    if suffix != ".gpkg" and suffix not in WRITERS:
        raise RipemapError(f"{out}: the name must end in .gpkg, {', '.join(WRITERS)}")
    with whole_file(out) as draft, atlas.reading():
        if suffix == ".gpkg":
            _write_geopackage(atlas, draft, [layer] if layer else list(layers.NAMES))
        else:
            table = read_layer(atlas, layer or "trees")
            if "geometry" not in table and suffix not in (".csv", ".xlsx"):
                raise RipemapError(f"{layer} has no places; export it as .csv or .xlsx")
            WRITERS[suffix](table, draft)


def _write_geopackage(atlas: Store, path: Path, names: list[str]) -> None:
    """Write the layers in chunks, since they may not fit in memory, and check the result."""
    counts = dict.fromkeys(names, 0)
    for name in names:
        for number, chunk in enumerate(_chunks(atlas, name)):
            kind = layers.shape_of(name)
            pyogrio.write_dataframe(
                chunk, path, name, "GPKG", geometry_type=kind and kind.title(), append=number > 0
            )
            counts[name] += len(chunk)
    styles = style_table(names)
    pyogrio.write_dataframe(styles, path, "layer_styles", "GPKG")
    # GDAL writes a layer's index, and an empty layer, as it closes, and then reports no failure.
    for name, count in {**counts, "layer_styles": len(styles)}.items():
        written = pyogrio.read_info(path, name)
        indexed = not written["geometry_type"] or written["capabilities"]["fast_spatial_filter"]
        if written["features"] != count or not indexed:
            raise OSError(f"the layer {name} is incomplete; is the disk full?")


def _write_kml(table: geopandas.GeoDataFrame, path: Path) -> None:
    # KML's own Name field would clash with a column of that name.
    table = table[table.geometry.notna()].rename(columns={"name": "file"})
    # The driver writes 64-bit integers as text.
    table = table.astype(dict.fromkeys(table.select_dtypes("Int64"), "Int32"))
    title = next(column for column in ("file", "cell", "label", "tree_id") if column in table)
    write_layer(table.assign(Name=table[title]), path)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    plain = pd.DataFrame(table.drop(columns="geometry", errors="ignore"))
    if "geometry" in table and "lon" not in table:
        plain["wkt"] = table.geometry.to_wkt(rounding_precision=8)
    return plain


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    table = _plain(table)
    texts = {name: table[name].map(as_cell) for name in table.select_dtypes("string")}
    # Without the byte order mark, Excel misreads accents.
    table.assign(**texts).to_csv(path, index=False, encoding="utf-8-sig")


def _write_xlsx(table: pd.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(table) > SHEET_ROWS:
        raise RipemapError(f"{len(table):,} rows do not fit in a sheet; export as .csv or .parquet")
    table = _plain(table).astype(object)
    content = io.BytesIO()
    book = Workbook(content, {"constant_memory": True})
    sheet = book.add_worksheet()
    sheet.add_write_handler(
        str, lambda sheet, row, column, text, *_: sheet.write_string(row, column, text)
    )
    sheet.freeze_panes(1, 0)
    for number, row in enumerate(
        [list(table), *table.where(table.notna(), None).to_numpy().tolist()]
    ):
        sheet.write_row(number, 0, row)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None  # The OSError that it wraps.
    path.write_bytes(content.getbuffer())


WRITERS = {
    ".geojson": lambda table, path: write_layer(table, path, RFC7946="YES", COORDINATE_PRECISION=8),
    ".kml": _write_kml,
    ".parquet": lambda table, path: table.to_parquet(path),
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}
