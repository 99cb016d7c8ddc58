"""Tell a table's totals and closing notes from its data."""

import math
import re
from collections.abc import Sequence

MOST_FOOTER_ROWS = 30
TOTAL = (
    r"(grand |sub[ -]?)?totals?|sum|average|avg|mean|median|count"
    r"|summe|gesamt\w*|ergebnis|mittelwert|total[ei]|totaal|somma|somme|suma|moyenne|promedio|razem"
)
# As in "Total", "Total: 24 trees", "Total (all rows)" and "East Total".
TOTAL_LABEL = re.compile(rf"({TOTAL})\.?([\s:(=].*)?|.{{1,60}}\s(sub)?total:?", re.IGNORECASE)
NOTE = re.compile(r"[#*].*|[^\W\d][^:]*:(\s.*)?|([^\W\d]\S*\s+){2,}[^\W\d].*", re.DOTALL)
RULE = re.compile(r"[-=_*`]{3,}")


def footer_rows(rows: Sequence[Sequence[str]], width: int) -> set[int]:
    """Find the indices of the totals and notes among the rows below a table's header.

    `width` is the number of columns in the header. A labelled total may stand anywhere, but notes
    and unlabelled totals count only at the bottom.

    >>> sorted(footer_rows([["a", "1"], ["b", "2"], ["", "3"], ["Counted by: Ann"]], 2))
    [2, 3]
    """
    found = {index for index, row in enumerate(rows) if _is_total_or_rule(row)}
    data = [index for index, row in enumerate(rows) if index not in found and "".join(row).strip()]
    for _ in range(min(len(data) - 1, MOST_FOOTER_ROWS)):
        last = data.pop()
        after_gap = not _filled(rows[last - 1])
        if not _is_note(rows[last], width, after_gap) and not _is_sum(
            rows[last], [rows[index] for index in data]
        ):
            break
        found.add(last)
    return found


def _filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _is_total_or_rule(row: Sequence[str]) -> bool:
    label = next(filter(None, row), "").strip()
    if RULE.fullmatch(label):
        return all(map(RULE.fullmatch, _filled(row)))
    # A row that also has words, such as a variety or a link, is data with an unlucky name.
    return bool(TOTAL_LABEL.fullmatch(label)) and all(
        TOTAL_LABEL.fullmatch(cell) or re.match(r"[\W\d]", cell) for cell in _filled(row)[1:]
    )


def _is_note(row: Sequence[str], width: int, after_gap: bool) -> bool:
    cells = _filled(row)
    if any(cell.casefold().rstrip(":") in ("total", "totals", "grand total") for cell in cells):
        return True
    if width < 2 or any(re.match(r"\w+://|[-+]?[\d.,]+$", cell) for cell in cells):
        return False
    words = len(cells) == 1 and len(cells[0].split()) > (1 if after_gap else 3)
    return words or (bool(NOTE.fullmatch(cells[0])) and len(cells) <= max(1, width - 2))


def _is_sum(row: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Say whether each of a row's values is the sum of the column above it."""
    columns = [column for column, cell in enumerate(row) if cell.strip()]
    # Ids count 1, 2, 3, and the third is the sum of the others.
    if len(above) < (3 if 0 in columns else 2) or columns == [0]:
        return False
    try:
        return all(
            math.isclose(
                _number(row[column]),
                sum(_number(each[column]) for each in above if column < len(each)),
                rel_tol=1e-4,
            )
            and _number(row[column]) != 0
            for column in columns
        )
    except ValueError:
        return False


def _number(cell: str) -> float:
    return float(cell.strip().replace(",", ".") or 0)
