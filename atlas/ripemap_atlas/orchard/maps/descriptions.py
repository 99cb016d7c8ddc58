"""Read the attributes that a KML description shows, as an HTML table or as lines of text."""

import re
from html.parser import HTMLParser

BREAKS = ("br", "p", "div", "li", "tr", "table", "h1", "h2", "h3")
LABELLED = re.compile(r"\s*([^:=]{1,40}?)\s*[:=]\s*(.*?)\s*")
# In a note, "Tree: leaning" or "Field: wet" is a remark and not a name.
REMARKS = ("tree", "vine", "plant", "pole", "field", "point", "tag", "label")


class Description(HTMLParser):
    """The text of a description, and the values that it labels.

    >>> Description("<table><tr><td>Row</td><td>17</td></tr></table>Variety: Gala").values
    {'Variety': 'Gala', 'Row': '17'}
    """

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text = ""
        self._rows: list[list[list[str]]] = []
        self._cell: list[str] | None = None
        self.feed(html)
        self.close()
        lines = map(LABELLED.fullmatch, re.split(r"[\n;]|,(?=\s*[^\W\d][^,:=]*[:=])", self.text))
        self.tabled = self._tabled()
        self.values = {m[1]: m[2] for m in lines if m and m[1].lower() not in REMARKS} | self.tabled

    def _tabled(self) -> dict[str, str]:
        """Read a table's values, whether its names head the columns or start the lines."""
        rows = [row for row in self._rows if len(row) > 1]
        texts = [["".join(cell[1:]).strip() for cell in row] for row in rows]
        if len(rows) == 2 and len(rows[0]) == len(rows[1]):
            headed = len(rows[0]) > 2 or all(cell[0] == "th" for cell in rows[0])
            if headed and not texts[0][1].lower().endswith("value"):
                return dict(zip(*texts, strict=True))
        # ArcGIS may head the two columns "Field Name" and "Field Value".
        pairs = (row for row in texts if len(row) == 2 and not row[1].lower().endswith("value"))
        return {name.rstrip(": "): value for name, value in pairs}

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "tr":
            self._rows.append([])
        if tag in ("td", "th") and self._rows:
            self._cell = [tag]
            self._rows[-1].append(self._cell)
        self.text += "\n" * (tag in BREAKS)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "tr", "table"):
            self._cell = None
        self.text += "\n" * (tag in BREAKS)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem:  # A script or a style sheet.
            return
        if self._cell is None:
            self.text += data
        else:
            self._cell.append(data)
