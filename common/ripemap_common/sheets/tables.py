"""Read a table as people save it: any separator, a title above, totals below, empty rows."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from ripemap_common.errors import RipemapError
from ripemap_common.sheets.dates import ORDERS, possible_dates
from ripemap_common.sheets.footers import footer_rows

MAX_TABLE_BYTES = 512 * 2**20
HEADER_SEARCH_ROWS = 30
PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
Columns = Mapping[str, Sequence[str]]
"""The usual headings of each wanted column, best first, in lower case and without spaces."""


class NoHeaderError(RipemapError):
    """No row of the file names the required columns."""


class Table(NamedTuple):
    """The wanted columns of a table, as text, with the line number of each row for messages."""

    path: Path
    lines: list[int]
    cells: dict[str, list[str]]
    """Stripped text, for each wanted column that the file has."""
    unit: str = "line"
    """What messages call the things that `lines` numbers."""
    footers: tuple[int, ...] = ()
    """The lines that were passed over as totals or notes."""
    unused: tuple[str, ...] = ()
    """The headings of the other columns, if they have values."""

    def numbers(self, column: str, grouped: bool = False) -> list[float | None]:
        """Parse a column's numbers, with a decimal point or comma. An empty cell gives None.

        With `grouped`, the column may have thousands separators, so "1,200" is refused as
        ambiguous.
        """
        texts = self.cells.get(column, [""] * len(self.lines))
        return [
            self._number(text, column, line, grouped) if text else None
            for line, text in zip(self.lines, texts, strict=True)
        ]

    def dates(self, column: str) -> list[date | None]:
        """Parse a column's dates. An empty cell gives None.

        One date such as 14/09/2026 settles the order of day and month for the whole column.
        """
        texts = self.cells.get(column, [""] * len(self.lines))
        possible = {text: possible_dates(text) for text in set(texts) if text}

        def refuse(text: str, cause: str) -> RipemapError:
            return RipemapError(
                f"{self.path}, {self.unit} {self.lines[texts.index(text)]}: {column} is {text!r}, "
                f"{cause}; write it as year-month-day, such as 2026-09-14"
            )

        orders = set(ORDERS)
        for text in filter(None, texts):
            if not possible[text]:
                raise refuse(text, "which is not a date with a day, a month and a year")
            if not (orders := orders & possible[text].keys()):
                raise refuse(text, "whose day and month are in another order than those above")
        for text in filter(None, texts):
            if len(days := sorted({possible[text][order] for order in orders})) > 1:
                either = " or ".join(f"{day.day} {day:%B %Y}" for day in days)
                raise refuse(text, f"which is ambiguous: it could be {either}")
        return [possible[text][min(orders)] if text else None for text in texts]

    def _number(self, text: str, column: str, line: int, grouped: bool) -> float:
        if not grouped and PLAIN_NUMBER.fullmatch(text):
            return float(text)
        place = f"{self.path}, {self.unit} {line}: {column} is {text!r}"
        plain = re.sub(r"[\s']", "", text).replace("\N{MINUS SIGN}", "-").removesuffix("°")
        if grouped and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", plain):
            raise RipemapError(f"{place}, which can be read two ways; leave the separator out")
        if "," in plain and "." in plain:
            plain = plain.replace(min(",.", key=plain.rindex), "")
        plain = plain.replace(",", ".")
        if not PLAIN_NUMBER.fullmatch(plain):
            raise RipemapError(f"{place}, which is not a number")
        return float(plain)


def as_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def match_columns(header: Iterable[object], wanted: Columns) -> dict[str, int]:
    """Find each wanted column's index, by the first of its usual names in the header."""
    names = [re.sub(r"\((deg\w*|dd|wgs ?84)\)|[\W_]", "", str(name).casefold()) for name in header]
    return {
        column: names.index(usual)
        for column, usual_names in wanted.items()
        if (usual := next((name for name in usual_names if name in names), None))
    }


def read_table(path: Path, wanted: Columns, required: Collection[str]) -> Table:
    """Read a CSV or xlsx file. `wanted` maps each column to its usual names, without spaces."""
    for rows in readings(path):
        if table := find_table(path, rows, wanted, required):
            return table
    raise no_header(path, wanted, required)


def find_table(
    path: Path, rows: list[list[str]], wanted: Columns, required: Collection[str]
) -> Table | None:
    """Give the table below the first row that names the required columns, or None."""
    for start, header in enumerate(rows[:HEADER_SEARCH_ROWS], 1):
        found = match_columns(header, wanted)
        if any("://" in cell for cell in header) and any(map(str.strip, header[1:])):
            break  # The data has begun.
        if all(column in found for column in required):
            return _table(path, rows, start, found)
    return None


def no_header(path: Path, wanted: Columns, required: Collection[str]) -> NoHeaderError:
    """Make the error for a file in which no line names the required columns."""
    names = " and ".join(f"{column} (or {', '.join(wanted[column][1:4])})" for column in required)
    return NoHeaderError(f"{path}: found no header row with a column for {names}")


def _table(path: Path, rows: list[list[str]], start: int, found: dict[str, int]) -> Table:
    header = rows[start - 1]
    footers = {start + 1 + index for index in footer_rows(rows[start:], len(header))}
    table = Table(path, [], {column: [] for column in found}, footers=tuple(sorted(footers)))
    for line, row in enumerate(rows[start:], start + 1):
        if line in footers:
            continue
        if any(cell.strip() for cell in row[len(header) :]):
            raise RipemapError(f"{path}, line {line}: more values than the header has columns")
        values = [row[index].strip() if index < len(row) else "" for index in found.values()]
        if any(values) and row != header:
            table.lines.append(line)
            for cells, value in zip(table.cells.values(), values, strict=True):
                cells.append(value)
    unused = (
        heading.strip()
        for index, heading in enumerate(header)
        if index not in found.values()
        and any("".join(rows[line - 1][index : index + 1]).strip() for line in table.lines)
    )
    return table._replace(unused=tuple(unused))


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte order mark. Any failure names the file."""
    try:
        return _read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RipemapError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise RipemapError(f"{path}: over the limit of {MAX_TABLE_BYTES // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise RipemapError(f"{path}: {error.strerror}") from error


def readings(path: Path) -> Iterable[list[list[str]]]:
    """Yield each way to read a file as rows: one for each sheet, or for each separator."""
    return (rows for _, rows in named_readings(path))


def named_readings(path: Path) -> Iterable[tuple[str | None, list[list[str]]]]:
    """Yield the same as `readings`, each with its sheet's name, or None for a text file."""
    try:
        if path.suffix.lower() == ".xlsx":
            from openpyxl import load_workbook

            for sheet in load_workbook(io.BytesIO(_read_bytes(path)), True, data_only=True):
                rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
                yield sheet.title, rows
            return
        text = read_text(path)
        likeliest, *others = sorted(",;\t|", key=text[:20_000].count, reverse=True)
        for separator in (likeliest, *others):
            lines = io.StringIO(text, None)
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
            if (
                separator == likeliest
                and text.count('"') % 2
                and any("\n" in "".join(r) for r in rows)
            ):
                raise RipemapError(f"{path}: a quotation mark is opened and never closed")
            yield None, rows
    except (csv.Error, BadZipFile, KeyError) as error:
        raise RipemapError(f"{path}: not a readable table: {error}") from error
