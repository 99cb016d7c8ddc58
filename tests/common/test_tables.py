"""Dates and footers, which every sheet gets from the one table reader."""

from datetime import date, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table, as_cell, read_table

COLUMNS = {name: (name,) for name in ("tree", "count", "day")}
BODY = "tree,count,day\na,10,\nb,20,\nc,35,\n"


def dates(*texts):
    return Table("t.csv", list(range(2, len(texts) + 2)), {"day": list(texts)}).dates("day")


def sheet(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return read_table(tmp_path / "t.csv", COLUMNS, ["tree"])


@pytest.mark.parametrize(
    "text",
    [
        *("2026-09-03", "2026/9/3", "20260903", "2026-09-03T23:30:00-07:00", "2026年9月3日"),
        *("3 Sep 2026", "03-SEP-26", "Thursday, September 3rd, 2026", "Sept. 3, 2026 2:05 PM"),
        *("03Sep2026", "46268", "46268.75"),
    ],
)
def test_a_date_as_people_write_it(text):
    assert dates(text, "") == [date(2026, 9, 3), None]


@given(
    st.lists(st.dates(date(2000, 1, 1), date(2099, 1, 1)), max_size=5),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y %H:%M", "%d-%m-%Y", "%b %d %Y"]),
)
def test_one_clear_date_settles_the_order_for_its_column(days, style):
    days = [*days, date(2026, 9, 14)]
    assert dates(*(day.strftime(style) for day in days)) == days


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["2026-09-14", "03/09/2026"], "line 3: .*9 March 2026 or 3 September 2026"),
        (["26-09-14"], "14 September 2026"),
        (["14/09/2026", "09/15/2026"], "line 3: .*another order"),
        *(([text], "not a date") for text in ("14 Sep", "Sep 2026", "31/02/2026", "107", "soon")),
    ],
)
def test_a_doubtful_date_is_refused(texts, cause):
    with pytest.raises(RipemapError, match=cause):
        dates(*texts)


def test_a_workbooks_date_cells(tmp_path):
    days = {"tree": ["a", "b"], "day": [datetime(2026, 9, 3, 14), date(2026, 3, 9)]}
    pd.DataFrame(days).to_excel(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", COLUMNS, ["tree"])
    assert table.dates("day") == [date(2026, 9, 3), date(2026, 3, 9)]
    assert table.dates("absent") == [None, None]


@pytest.mark.parametrize(
    "footer",
    [
        *("Total,65,", "TOTAL:,65", "Total (3 trees),65,", "East Total,65,", "Summe,65,", ",65,"),
        "Total,65,\nAverage,21.7,",
        "\nPage 1",
        "East,65,Total",
        "---,---,---\n,65,\n\nCounted by: Ann\n# second pass",
        "Exported from the farm's records",
    ],
)
def test_totals_and_notes_are_not_data(tmp_path, footer):
    table = sheet(tmp_path, BODY + footer)
    assert (table.cells["tree"], table.numbers("count")) == (["a", "b", "c"], [10, 20, 35])
    assert table.footers


def test_a_subtotal_between_rows_is_not_data(tmp_path):
    assert sheet(tmp_path, BODY + "Subtotal,65,\nd,1,").lines == [2, 3, 4, 6]


@pytest.mark.parametrize(
    "last", ["d,65,", "d,,", ",64,", "Summer 1,4,", "Row 4 tree 8,3,", "mean,3,Monday", "\nd,3,"]
)
def test_a_last_row_of_data_is_kept(tmp_path, last):
    assert len(sheet(tmp_path, BODY + last).lines) == 4


def test_ids_that_add_up_are_kept(tmp_path):
    assert len(sheet(tmp_path, "tree,count\n1,10\n2,20\n3,30").lines) == 3


def test_a_name_never_becomes_a_formula():
    assert [as_cell(value) for value in ("=1+1", -3, "007")] == ["'=1+1", -3, "007"]
