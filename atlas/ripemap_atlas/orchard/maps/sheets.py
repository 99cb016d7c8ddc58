"""Read a map from a CSV or xlsx file: points, rows by their two ends, or WKT."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from ripemap_atlas.geometry.arrays import Floats
from ripemap_atlas.orchard.maps.columns import COLUMNS, NO_NUMBER, Layer
from ripemap_atlas.orchard.maps.notices import Notify, listed
from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table, find_table, named_readings, no_header

AXES = {
    "lon": ("lon", "longitude", "long", "lng", "x", "easting", "east", "pointx"),
    "lat": ("lat", "latitude", "y", "northing", "north", "pointy"),
}
END_WORDS = {
    "start": ("start", "begin", "from", "first", "rowstart", "firsttree", "1", "a"),
    "end": ("end", "finish", "stop", "to", "last", "rowend", "lasttree", "2", "b"),
}
ENDS = {
    f"{end}_{axis}": (
        *(joined for word in words for name in names for joined in (word + name, name + word)),
        *(names if end == "start" else ()),
    )
    for end, words in END_WORDS.items()
    for axis, names in AXES.items()
}
WANTED = {
    **COLUMNS,
    **AXES,
    **ENDS,
    "wkt": ("wkt", "geometry", "geom"),
    "which_end": ("end", "rowend", "startend", "point", "position", "type"),
}


def read_sheets(path: Path, notify: Notify) -> Iterator[Layer]:
    """Read a text file's one table, or each sheet of a workbook that has coordinates, as layers."""
    found, without = False, []
    for sheet, rows in named_readings(path):
        tables = (find_table(path, rows, WANTED, needed) for needed in (ENDS, AXES, ["wkt"]))
        if (table := next(filter(None, tables), None)) is None:
            without += [f'"{sheet}"'] if sheet and any(map(any, rows)) else []
            continue
        if table.footers:
            notify(f"left out totals or notes: {listed(f'line {n}' for n in table.footers)}")
        table, geometry = _shapes(table)
        found = True
        yield Layer(table, geometry, folders=(sheet or path.stem,))
        if sheet is None:
            return
    if not found:
        raise no_header(path, WANTED, AXES)
    if without:
        notify(f"left out sheets with no columns of coordinates: {listed(without)}")


def _shapes(table: Table) -> tuple[Table, np.ndarray]:
    """Build the shapes of a table: lines from pairs of ends, WKT, or points."""
    if ENDS.keys() <= table.cells.keys():
        return table, _lines(_places(table, "start_"), _places(table, "end_"))
    if not AXES.keys() <= table.cells.keys():
        return table, shapely.from_wkt([text or None for text in table.cells["wkt"]], "fix")
    xy = _places(table, "")
    ends = [text.lower() for text in table.cells.get("which_end", [])]
    if set(ends) == {"start", "end"} and "row" in table.cells:
        return _join_row_ends(table, xy, ends)
    return table, np.where(np.isfinite(xy).all(axis=1), shapely.points(xy), np.array(None))


def _places(table: Table, prefix: str) -> Floats:
    """Read (N, 2) of (x, y) from the coordinate columns with a prefix; NaN where empty."""
    cells = {
        column: ["" if text.lower() in NO_NUMBER else text for text in table.cells[column]]
        for column in (prefix + axis for axis in AXES)
    }
    return np.array([table._replace(cells=cells).numbers(column) for column in cells], float).T


def _lines(starts: Floats, ends: Floats) -> np.ndarray:
    pairs = np.stack([starts, ends], axis=1)
    whole = np.isfinite(pairs).all(axis=(1, 2))
    return np.where(whole, shapely.linestrings(np.nan_to_num(pairs)), np.array(None))


def _join_row_ends(table: Table, xy: Floats, ends: list[str]) -> tuple[Table, np.ndarray]:
    """Join each row's line of the sheet that says "start" to its line that says "end"."""
    keys = pd.DataFrame({"block": table.cells.get("block", ""), "row": table.cells["row"]})
    starts, finishes = [], []
    for (_, row), own in keys.groupby(["block", "row"], sort=False):
        if sorted(ends[n] for n in own.index) != ["end", "start"]:
            raise RipemapError(
                f"{table.path}, line {table.lines[own.index[0]]}: row {row!r} needs one start and "
                "one end"
            )
        finish, start = sorted(own.index, key=ends.__getitem__)
        starts.append(start)
        finishes.append(finish)
    cells = {
        name: [texts[a] or texts[b] for a, b in zip(starts, finishes, strict=True)]
        for name, texts in table.cells.items()
        if name not in ("position", "ground_m")
    }
    rows = table._replace(lines=[table.lines[n] for n in starts], cells=cells)
    return rows, _lines(xy[starts], xy[finishes])
