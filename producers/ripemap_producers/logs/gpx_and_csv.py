"""Read samples from GPX tracks, and from logs in CSV or Excel tables."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table, read_table, read_text
from ripemap_producers.logs.attitude import from_angles
from ripemap_producers.logs.mavlink import FIX_3D
from ripemap_producers.logs.trajectory import Kind, Sample, position

FOOT_M = 0.3048
NO_VALUE = ("nan", "n/a", "na", "null", "none", "-")
DEGREES = ("", "deg", "degrees")


def _with_units(*names: str, units: tuple[str, ...] = ("", "m", "meters", "metres")) -> list[str]:
    return [name + unit for name in names for unit in units]


HEIGHTS = ("height", "heightabovetakeoff", "relativealtitude", "relalt", "relativealt", "agl")
ALTITUDES = ("altitudeabovesealevel", "altitude", "alt", "elevation", "ele")
COLUMNS = {
    "time": ("datetimeutc", "datetime", "timestamp", "timeutc", "utc", "takenat", "time", "date"),
    "date": ("date", "day"),
    "lon": _with_units("lon", "longitude", "lng", "long", units=DEGREES),
    "lat": _with_units("lat", "latitude", units=DEGREES),
    "fix": ("fix", "fixquality"),
    "fix_type": ("fixtype",),
    "height": _with_units(*HEIGHTS),
    "height_ft": _with_units(*HEIGHTS, units=("ft", "feet")),
    "altitude": _with_units(*ALTITUDES),
    "altitude_ft": _with_units(*ALTITUDES, units=("ft", "feet")),
    "yaw": _with_units("yaw", "heading", "compassheading", units=DEGREES),
    "pitch": _with_units("pitch", units=DEGREES),
    "roll": _with_units("roll", units=DEGREES),
    "camera_yaw": _with_units("camerayaw", "gimbalyaw", "gimbalheading", units=DEGREES),
    "camera_pitch": _with_units("camerapitch", "gimbalpitch", units=DEGREES),
    "camera_roll": _with_units("cameraroll", "gimbalroll", units=DEGREES),
}


def read_gpx(path: Path) -> Iterator[Sample]:
    import gpxpy

    for point in gpxpy.parse(read_text(path)).walk(only_points=True):
        if point.time:
            now = _seconds(point.time)
            yield position(now, point.longitude, point.latitude, point.type_of_gpx_fix != "none")
            if point.elevation is not None:
                yield Sample(now, "altitude", (point.elevation,))


def read_table_log(path: Path) -> Iterator[Sample]:
    """Read the samples of a table that has a time, a longitude and a latitude on each line."""
    table = read_table(path, COLUMNS, ["time", "lon", "lat"])
    for cells in table.cells.values():
        cells[:] = ["" if cell.lower() in NO_VALUE else cell for cell in cells]
    numbers = {name: table.numbers(name) for name in COLUMNS.keys() - {"time", "date"}}
    for index, now in enumerate(_spread_within_seconds(_times(table))):
        row = {
            name: value for name, values in numbers.items() if (value := values[index]) is not None
        }
        has_fix = row.get("fix", 1) > 0 and row.get("fix_type", FIX_3D) >= FIX_3D
        yield position(now, row.get("lon", 999), row.get("lat", 999), has_fix)
        kinds: tuple[Kind, ...] = ("height", "altitude")
        for kind in kinds:
            if kind in row or f"{kind}_ft" in row:
                yield Sample(now, kind, (row[kind] if kind in row else row[f"{kind}_ft"] * FOOT_M,))
        if "yaw" in row:
            kind = "airframe" if "pitch" in row else "heading"
            yield Sample(
                now, kind, from_angles(row["yaw"], row.get("pitch", 0), row.get("roll", 0))
            )
        if "camera_pitch" in row:
            angles = row.get("camera_yaw", 0), row["camera_pitch"], row.get("camera_roll", 0)
            yield Sample(now, "camera" if "camera_yaw" in row else "gimbal", from_angles(*angles))


def _spread_within_seconds(times: Iterable[float]) -> Iterator[float]:
    """Spread the lines that share a whole second evenly over that second.

    Many logs have several lines a second, and write only the whole second.
    """
    runs = [(second, len(list(rows))) for second, rows in groupby(times)]
    for number, (second, count) in enumerate(runs):
        # The first second began before the log did, and the last ends after it.
        beside = runs[1 if number == 0 else -2][1] if len(runs) > 2 else count
        rate = max(count, beside) if number in (0, len(runs) - 1) else count
        first = rate - count if number == 0 else 0
        yield from (second + (first + row) / rate * second.is_integer() for row in range(count))


def _times(table: Table) -> Iterator[float]:
    days = table.cells.get("date", [""] * len(table.lines))
    for line, day, text in zip(table.lines, days, table.cells["time"], strict=True):
        try:
            yield _read_time(text if day in text else f"{day} {text}")
        except (ValueError, OverflowError) as error:
            raise RipemapError(
                f"{table.path}, line {line}: the time {text!r} is unclear ({error}); "
                "write it as 2026-09-14T10:00:00Z, or as Unix seconds"
            ) from None


def _read_time(text: str) -> float:
    """Parse a date and time as Unix seconds. Raises `ValueError` if it is ambiguous."""
    from dateutil.parser import parse

    # Unix seconds have ten digits, and their thousandths and millionths more.
    if unix := re.fullmatch(r"(\d{10})(\d{3}|\d{6})?(?:[.,](\d+))?", text):
        return float(f"{unix[1]}.{unix[2] or ''}{unix[3] or ''}0")
    # dateutil reads UTC+2 as POSIX does, the other way round, and passes over names such as CEST.
    text = re.sub(r"(?i)\s*(GMT|UTC)(?=[+-])", "", text)
    if zone := re.search(r"\b(?!UTC|GMT|AM|PM)[A-Z]{3,5}$", text):
        raise ValueError(f"{zone[0]} may be more than one time zone")
    if year_first := re.match(r"(\d{4})[-/:.](\d\d?)[-/:.](\d\d?)(?=\D+\d)", text):
        return _seconds(parse("-".join(year_first.groups()) + text[year_first.end() :]))
    readings = {
        _seconds(parse(text, dayfirst=day_first, default=datetime(year, 1, 1, year % 2)))
        for day_first, year in ((True, 2000), (False, 2001))
    }
    if len(readings) > 1:
        raise ValueError("it lacks a date or an hour, or its day and month could be swapped")
    return readings.pop()


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
