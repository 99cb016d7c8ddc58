"""When a photo was taken, by the camera's own clock."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from ripemap_schemas.raw_tags import RawTags, to_number

MOMENT = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)", re.ASCII)
ZONE_STEP = timedelta(minutes=15)
CLOCK_SLACK = timedelta(minutes=3)


def read_taken_at(raw: RawTags) -> str | None:
    """ISO 8601. It has an offset only if the tags give one, or a UTC time to work it out from."""
    keys = ("exif:datetimeoriginal", "exif:datetimedigitized", "xmp:createdate", "exif:datetime")
    local = next(filter(None, (_moment(raw.text(key)) for key in keys)), None)
    if local is None:
        return None
    if re.fullmatch("[0-9]+", fraction := raw.text("exif:subsectimeoriginal") or ""):
        local = local.replace(microsecond=int(fraction[:6].ljust(6, "0")))
    with suppress(ValueError):
        zone = datetime.strptime(raw.text("exif:offsettimeoriginal") or "", "%z").tzinfo
        return local.replace(tzinfo=zone).isoformat()
    if utc := _moment(raw.text("sensefly:utctime")) or _gps_moment(raw):
        offset = round((local - utc) / ZONE_STEP) * ZONE_STEP
        if abs(offset) <= timedelta(hours=14) and abs(local - utc - offset) < CLOCK_SLACK:
            local = local.replace(tzinfo=timezone(offset))
    return local.isoformat()


def _moment(text: str | None) -> datetime | None:
    if match := MOMENT.match(text or ""):
        with suppress(ValueError):
            moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()))
            return moment if 1970 <= moment.year < 3000 else None
    return None


def _gps_moment(raw: RawTags) -> datetime | None:
    parts = raw.get("exif:gpstimestamp")
    if not isinstance(parts, tuple):
        return None
    time = ":".join(f"{int(n):02}" for n in map(to_number, parts) if n is not None)
    return _moment(f"{raw.text('exif:gpsdatestamp')} {time}")
