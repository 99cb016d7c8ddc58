"""Read a map's columns, under the names and in the units that people give them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyproj

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.maps.notices import Notify, listed
from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table

PLANTS = ("tree", "vine", "plant", "pole")
PLANT_IDS = tuple(p + end for p in PLANTS for end in ("id", "no", "nr", "number", "name", ""))
TEXTS = {
    "tree_id": (*PLANT_IDS, "id", "name", "label", "point", "tag"),
    "plant_id": PLANT_IDS,  # Only a tree would have one of these.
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
    "variety": ("variety", "cultivar", "varietyname", "cv", "varieties", "varietynam", "sorte"),
    "name": ("name", "id", "label"),
    "remark": ("description", "descriptio", "notes", "note", "comment"),
    "ambiguous_height": ("height", "heightft", "heightfeet"),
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
    "tree_count": ("trees", "treecount", "numberoftrees", "nooftrees", "ntrees", "vines", "plants"),
}
LENGTHS = ("height_m", "width_m", "ground_m", "tree_spacing", "row_spacing")
FOOT_M = 0.3048
UNITS_M = {"m": 1.0, "cm": 0.01, "ft": FOOT_M, "feet": FOOT_M, "'": FOOT_M}
# Under keys such as "ground_m ft", the names that state a length's unit.
WITH_UNIT = {
    f"{column} {unit}": tuple(
        name if name.endswith("m") else name + unit
        for name in NUMBERS[column]
        if unit == "m" or not name.endswith("m")
    )
    for column in LENGTHS
    for unit in ("m", "cm", "ft", "feet")
}
COLUMNS = TEXTS | NUMBERS | WITH_UNIT
NO_TEXT = {"", "<null>", "null"}
NO_NUMBER = NO_TEXT | {"n/a", "na", "#n/a", "nan", "none", "-", "?", "unknown"}
WRITTEN_UNIT = re.compile(r"(.*\d)\s*(m|cm|ft|feet|')\.?")


class Layer(NamedTuple):
    """One layer, folder or sheet of a map file, in the file's own coordinates."""

    table: Table
    geometry: np.ndarray
    crs: pyproj.CRS | None = None
    folders: tuple[str, ...] = ()
    """The names of the layer and of the folders around it, outermost first."""
    is_folder: bool = False
    """It is a KML folder, whose values are often free text."""


def attributes(layer: Layer, height_unit_m: float, notify: Notify) -> pd.DataFrame:
    """Read the `TEXTS` and `NUMBERS` of a layer, with lengths in metres.

    `height_unit_m` is the unit of ground heights that do not state their own.
    """
    table = layer.table
    blank = [None] * len(table.lines)
    columns: dict[str, object] = {
        name: pd.Series(
            [None if text.lower() in NO_TEXT else text for text in table.cells[name]]
            if name in table.cells
            else blank,
            dtype=object,
        )
        for name in TEXTS
    }
    for name in NUMBERS:
        unit = next((unit for unit in UNITS_M if f"{name} {unit}" in table.cells), None)
        factor = UNITS_M[unit] if unit else height_unit_m if name == "ground_m" else 1.0
        column = f"{name} {unit}" if unit else name
        if column not in table.cells:
            columns[name] = np.full(len(blank), np.nan)
            continue
        if name in LENGTHS and not unit and height_unit_m != 1:
            taken = "metres" if factor == 1 else "the unit of its coordinate system"
            notify(f"its column for {name} states no unit, and is taken to be in {taken}")
        strict = not layer.is_folder and name != "tree_count"
        columns[name] = _numbers(table, column, factor, None if strict else notify)
    return pd.DataFrame(columns)


def _numbers(table: Table, column: str, factor: float, notify: Notify | None) -> Floats:
    """Read a column's numbers, times `factor` or times the unit written after them.

    Text that is no number is an error, or with `notify` is reported and passed over.
    """
    name, texts = column.partition(" ")[0], table.cells[column]
    values, unread = {}, []
    for line, text in zip(table.lines, texts, strict=True):
        if text in values:
            continue
        written = WRITTEN_UNIT.fullmatch(text.lower()) if name in LENGTHS else None
        bare = written[1] if written else "" if text.lower() in NO_NUMBER else text
        try:
            (number,) = Table(table.path, [line], {name: [bare]}, table.unit).numbers(name)
        except RipemapError:
            if notify is None:
                raise
            number = None
            unread.append(repr(text))
        scale = UNITS_M[written[2]] if written else factor
        values[text] = np.nan if number is None else number * scale
    if unread and notify:
        notify(f"left out values of {name} that are not numbers: {listed(unread)}")
    return np.array([values[text] for text in texts], float)
