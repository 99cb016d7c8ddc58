"""Read a calendar date as people and spreadsheets write it."""

import re
from contextlib import suppress
from datetime import date, timedelta

ORDERS = ("dmy", "mdy", "ymd")
MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
YEARS = range(1990, 2100)
# A cell that is not formatted as a date shows the days since this one.
SPREADSHEET_DAY_ZERO = date(1899, 12, 30)
TIME_OF_DAY = re.compile(r"(?<=\d)(t|,?\s+(at\s+)?)\d\d?:\d\d.*")
FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\b(of|(mon|tue|wed|thu|fri|sat|sun)[a-z]*)\b|[年月日]")


def possible_dates(text: str) -> dict[str, date]:
    """Give the date that a text means under each order of day, month and year that fits it.

    A text that shows its own order gives the same date under all. One without a year gives none.

    >>> {order: str(day) for order, day in possible_dates("3/9/2026 14:05").items()}
    {'dmy': '2026-09-03', 'mdy': '2026-03-09'}
    >>> set(possible_dates("Monday, Sept. 14th, 2026").values())
    {datetime.date(2026, 9, 14)}
    """
    text = FILLER.sub(" ", TIME_OF_DAY.sub("", text.casefold()))
    if days := re.fullmatch(r"(\d{5})([.,]\d+)?", text):
        text = str(SPREADSHEET_DAY_ZERO + timedelta(int(days[1])))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    parts = re.findall(r"\d+|[^\W\d]+", text)
    if len(parts) != 3:
        return {}
    plain = len(parts[0]) == 4 or not all(part.isdecimal() for part in parts)
    # A short year comes first only in the style of 26-09-14.
    year_first = len(parts[0]) == 4 or bool(re.fullmatch(r"\d\d-\d\d-\d\d", text))
    found = {}
    for order in ORDERS if year_first else ORDERS[:2]:
        with suppress(ValueError):
            found[order] = _date(*(parts[order.index(letter)] for letter in "ymd"))
    return dict.fromkeys(ORDERS, *found.values()) if plain and len(found) == 1 else found


def _date(year: str, month: str, day: str) -> date:
    whole_year = int(year) + 2000 * (len(year) == 2)
    if whole_year not in YEARS or len(day) > 2 or len(month) > 9:
        raise ValueError("not a date")
    named = [n for n, name in enumerate(MONTHS, 1) if len(month) > 2 and name.startswith(month)]
    return date(whole_year, named[0] if named else int(month), int(day))
