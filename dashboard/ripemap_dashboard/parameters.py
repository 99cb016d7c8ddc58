"""Open the atlas for a request, and check the parameters that several routes share."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query, Request

from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store import ledger, surveys
from ripemap_atlas.store.base import Box, NoAtlasError, Store
from ripemap_common.errors import BadParameterError, NotFoundError
from ripemap_schemas.envelope import DEFAULT_ORCHARD

LARGEST_ID = 2**62
DAY_S = 24 * 3600


def _atlas(request: Request) -> Iterator[Store]:
    """Open the atlas for one request, so that an idle dashboard holds nothing of it."""
    try:
        atlas = open_atlas(request.app.state.address)
    except NoAtlasError:
        raise NotFoundError("the atlas does not exist yet") from None
    with atlas, atlas.reading():
        yield atlas


Atlas = Annotated[Store, Depends(_atlas, scope="function")]


def _orchard(
    atlas: Atlas, orchard: Annotated[str | None, Query(description="By default, the first")] = None
) -> str:
    # An atlas of nothing but rejects has no orchard yet, and must still show them.
    names = surveys.orchard_names(atlas) or [DEFAULT_ORCHARD] * bool(ledger.last_entry(atlas))
    if not names or orchard not in (None, *names):
        raise NotFoundError("orchard: there is no such one")
    return orchard or names[0]


OrchardName = Annotated[str, Depends(_orchard)]


def _survey(
    atlas: Atlas,
    orchard: OrchardName,
    survey: Annotated[str | None, Query(description="By default, each tree as last seen")] = None,
) -> str | None:
    if survey not in (None, *surveys.survey_names(atlas, orchard)):
        raise NotFoundError("survey: there is no such one")
    return survey


def _box(
    bbox: Annotated[str | None, Query(description="west,south,east,north in degrees")] = None,
) -> Box | None:
    if bbox is None:
        return None
    try:
        numbers = [float(part) for part in bbox.split(",")]
        west, south, east, north = numbers[:2] + numbers[3:5] if len(numbers) == 6 else numbers
    except ValueError:
        raise BadParameterError("bbox: expected west,south,east,north") from None
    if not (-90 <= south <= north <= 90 and abs(west) <= 180 and abs(east) <= 180):
        raise BadParameterError("bbox: expected west,south,east,north, within -180,-90,180,90")
    return west, south, east, north


def _span(
    when: Annotated[
        str | None,
        Query(alias="datetime", description="A time, a day, or start/end with .. for open"),
    ] = None,
) -> tuple[float, float] | None:
    if when is None:
        return None
    start, slash, end = when.partition("/")
    first, last = _moment(start, -math.inf), _moment(end if slash else start, math.inf)
    if first > last or (math.isinf(first) and not slash):
        raise BadParameterError("datetime: expected a time, or start/end with the start first")
    return first, last


def _moment(text: str, when_open: float) -> float:
    """Read one end of a span in seconds. An empty or open end gives `when_open`."""
    if text in ("", ".."):
        return when_open
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise BadParameterError(
            "datetime: expected RFC 3339, such as 2026-09-14T10:00:00Z"
        ) from None
    to_end_of_day = DAY_S - 1e-3 if when_open > 0 and ":" not in text else 0
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() + to_end_of_day


Survey = Annotated[str | None, Depends(_survey)]
BoundingBox = Annotated[Box | None, Depends(_box)]
Span = Annotated[tuple[float, float] | None, Depends(_span)]
