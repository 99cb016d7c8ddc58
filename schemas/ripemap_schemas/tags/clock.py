"""Read when a photo was taken, by the camera's clock or, where that is wrong, by GPS."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from ripemap_schemas.tags.raw import RawTags, to_number

MOMENT = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)(\.\d{1,6})?", re.ASCII)
ZONE_STEP, WIDEST_ZONE = timedelta(minutes=15), timedelta(hours=14)
CLOCK_SLACK = timedelta(minutes=3)
# A zone, with a GPS date that is stamped a day out, explains a gap of up to this much.
SAME_DATE = timedelta(days=2)
# No country's zone is further than this from the time by the sun, but for whole days.
ZONE_SLACK = timedelta(hours=3.5)
# GPS counts weeks in ten bits, and an old receiver starts again from zero.
ROLLOVER, FIRST_ROLLOVER = timedelta(weeks=1024), datetime(1999, 8, 22)
# No camera drone is older than the first of these years. The second is 1980 read as "80".
LIKELY_YEARS = range(2010, 2080)
# A clock that has lost its power starts at midnight on a New Year's Day.
HOURS_AFTER_RESET = 4

FROM_GPS = "The camera's clock is wrong, so the date is taken from GPS."
ROLLED_OVER = "The GPS date is out by 19.6 years (a week rollover), which is allowed for."
GPS_WRONG = "The GPS date is wrong, so the camera's clock is used."
DAY_APART = "The camera's clock and GPS are about a day apart, and the camera's clock is used."
RESET = (
    "The camera's clock seems to have been reset and there is no GPS date, so the photo's date "
    "is wrong. Set the clock."
)


def read_taken_at(raw: RawTags, lon: float | None) -> tuple[str | None, list[str]]:
    """Give the photo's local time in ISO 8601, and notes on any doubt about it.

    The camera's time has an offset only if the tags give one, or a UTC time to work it out from.
    """
    clock, stamped = _camera_clock(raw), _gps_stamp(raw)
    # DJI's tag runs 18 s ahead of UTC, so it serves only to check the date.
    gps = stamped or _parse_time(raw.text("drone-dji:utcatexposure"))
    day = _parse_time(f"{raw.text('exif:gpsdatestamp')} 12:00:00")
    gps_date = gps or day
    if gps_date is None or raw.text("exif:gpsstatus") == "V" or _is_blank(gps_date):
        moment, notes = (
            _with_zone(raw, clock, stamped),
            [RESET] if clock and _is_reset(clock) else [],
        )
    elif clock and abs(clock - gps_date) <= SAME_DATE:
        is_apart = gps and abs(clock - gps) > WIDEST_ZONE + CLOCK_SLACK
        moment, notes = _with_zone(raw, clock, stamped), [DAY_APART] if is_apart else []
    elif clock and (slip := _rollover_between(clock, gps_date)):
        moment, notes = _with_zone(raw, clock, stamped and stamped + slip), [ROLLED_OVER]
    elif clock and not _is_reset(clock) and gps_date.year not in LIKELY_YEARS:
        moment, notes = _with_zone(raw, clock, None), [GPS_WRONG]
    else:
        slip = ROLLOVER * (gps_date.year < LIKELY_YEARS.start)
        notes = [FROM_GPS] * bool(clock) + [ROLLED_OVER] * bool(slip)
        if gps:
            moment = (gps + slip).replace(tzinfo=UTC).astimezone(_zone_at(raw, lon))
        else:
            # The camera's time of day still keeps a flight's photos in order.
            moment = clock and datetime.combine(gps_date + slip, clock.time())
    return (moment.isoformat() if moment else None), notes


def _camera_clock(raw: RawTags) -> datetime | None:
    keys = ("exif:datetimeoriginal", "exif:datetimedigitized", "xmp:createdate", "exif:datetime")
    clock = next(filter(None, (_parse_time(raw.text(key)) for key in keys)), None)
    if clock and re.fullmatch("[0-9]+", fraction := raw.text("exif:subsectimeoriginal") or ""):
        return clock.replace(microsecond=int(fraction[:6].ljust(6, "0")))
    return clock


def _gps_stamp(raw: RawTags) -> datetime | None:
    if moment := _parse_time(raw.text("sensefly:utctime")):
        return moment
    day, parts = (
        _parse_time(f"{raw.text('exif:gpsdatestamp')} 00:00:00"),
        raw.get("exif:gpstimestamp"),
    )
    numbers = map(to_number, parts if isinstance(parts, tuple) else ())
    time = [n for n in numbers if n is not None and 0 <= n <= 60]
    if day is None or len(time) != 3:
        return None
    return day + timedelta(hours=time[0], minutes=time[1], seconds=time[2])


def _parse_time(text: str | None) -> datetime | None:
    if match := MOMENT.match(text or ""):
        with suppress(ValueError):
            moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*match.groups("")))
            return moment if 1970 <= moment.year < 3000 else None
    return None


def _is_reset(clock: datetime) -> bool:
    """Say whether a camera's clock looks as if it had lost its power and started again."""
    just_started = (clock.month, clock.day) == (1, 1) and clock.hour < HOURS_AFTER_RESET
    return just_started or clock.year not in LIKELY_YEARS


def _is_blank(gps: datetime) -> bool:
    """Say whether this is a date that receivers write before they have a fix."""
    is_y2k = (gps.year, gps.month, gps.day) == (2000, 1, 1)
    return is_y2k or gps < FIRST_ROLLOVER + SAME_DATE or gps.year >= LIKELY_YEARS.stop


def _rollover_between(clock: datetime, gps: datetime) -> timedelta | None:
    """Give the whole GPS week rollovers that part the two times, if nothing else does."""
    slip = round((clock - gps) / ROLLOVER) * ROLLOVER
    return slip if abs(clock - gps - slip) <= SAME_DATE and not _is_reset(clock) else None


def _tagged_zone(raw: RawTags) -> timezone | None:
    with suppress(ValueError):
        zoned = datetime.strptime(raw.text("exif:offsettimeoriginal") or "", "%z")
        return timezone(zoned.utcoffset() or timedelta())
    return None


def _with_zone(raw: RawTags, clock: datetime | None, utc: datetime | None) -> datetime | None:
    """Give the camera's time with its zone, if the tags give that or it follows from `utc`."""
    zone = _tagged_zone(raw)
    if clock and utc and zone is None:
        offset = round((clock - utc) / ZONE_STEP) * ZONE_STEP
        if abs(offset) <= WIDEST_ZONE and abs(clock - utc - offset) < CLOCK_SLACK:
            zone = timezone(offset)
    return clock and clock.replace(tzinfo=zone)


def _zone_at(raw: RawTags, lon: float | None) -> timezone:
    """Choose a time zone in which a GPS time falls on the local day.

    The tagged zone is used only if it fits the longitude, since a reset may have spoilt it.
    """
    tagged = _tagged_zone(raw)
    if lon is None:
        return tagged or UTC
    by_the_sun, day = timedelta(hours=round(lon / 15)), timedelta(days=1)
    if (
        tagged
        and abs((tagged.utcoffset(None) - by_the_sun + day / 2) % day - day / 2) <= ZONE_SLACK
    ):
        return tagged
    return timezone(by_the_sun)
