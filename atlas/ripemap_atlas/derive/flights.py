"""Group photos into flights and surveys, the same way in whatever order they arrive."""

from ripemap_atlas.records import LONGEST_GAP_IN_SEASON_S, Flight, FlightKey
from ripemap_atlas.store import flights, photos
from ripemap_atlas.store.base import Store
from ripemap_schemas.photo import PhotoTags

LONGEST_GAP_S = 600
# A name that comes back on another day is another flight.
LONGEST_NAMED_GAP_S = 8 * 3600
UNDATED = "undated"
Names = tuple[str | None, str | None]
"""The names that the user gave to a photo's flight and to its survey, if any."""


def join_flight(atlas: Store, orchard: str, drone: str, tags: PhotoTags, names: Names) -> FlightKey:
    """Find or start a photo's flight. A photo that bridges two flights makes them one."""
    named_flight, named_survey = names
    gap_s, clock_s = LONGEST_NAMED_GAP_S if named_flight else LONGEST_GAP_S, tags.clock_s
    span_s = None if clock_s is None else (clock_s - gap_s, clock_s + gap_s)
    near = flights.flights_between(atlas, orchard, names, span_s)
    joined = [flight for flight in near if named_flight or flight.drone == drone]

    starts = [(clock_s, tags.taken_at), *((flight.first_s, flight.first_at) for flight in joined)]
    first_s, first_at = min((start for start in starts if start[1]), default=(None, None))
    ends = [clock_s, *(flight.last_s for flight in joined)]
    last_s = max((end for end in ends if end is not None), default=None)
    if not named_survey:
        survey = (first_at or UNDATED)[:10]
    elif joined:
        survey = joined[0].key.survey
    else:
        survey = _survey_called(atlas, orchard, named_survey, tags)
    key = FlightKey(orchard, survey, named_flight or f"{drone} {(first_at or UNDATED)[:19]}")

    for flight in joined:
        if flight.key != key:
            flights.merge_flight(atlas, flight.key, key)
    flights.save_flight(atlas, Flight(key, drone, *names, first_at, first_s, last_s))
    return key


def _survey_called(atlas: Store, orchard: str, name: str, tags: PhotoTags) -> str:
    """Name a new flight's survey. A name that comes back in another season gets its year."""
    gaps = [
        (abs(flight.first_s - tags.clock_s), flight.key.survey)
        for flight in flights.flights_where(atlas, orchard=orchard, named_survey=name)
        if flight.first_s and tags.clock_s is not None
    ]
    gap_s, survey = min(gaps, default=(0, name))
    if gap_s < LONGEST_GAP_IN_SEASON_S:
        return survey
    # Two seasons can share a calendar year, and the month then tells them apart.
    with_year, with_month = (f"{name} {str(tags.taken_at)[:length]}" for length in (4, 7))
    return with_month if any(with_year == taken for _, taken in gaps) else with_year


def regroup(atlas: Store, key: FlightKey) -> set[FlightKey]:
    """Group a flight's photos afresh, after some were removed. Returns the flights that result."""
    (flight,) = flights.flights_where(atlas, **key._asdict())
    flights.delete_flight(atlas, key)
    # The survey keeps its name, with any year that was added to it.
    names = flight.named_flight, flight.named_survey and key.survey
    keys = set()
    for fid in photos.photos_of_flight(atlas, key):
        photo = photos.load_photo(atlas, fid, with_predictions=False)
        keys.add(new := join_flight(atlas, key.orchard, flight.drone, photo.tags, names))
        if new != key:
            flights.move_photo(atlas, fid, new)
    for new in keys:
        (regrouped,) = flights.flights_where(atlas, **new._asdict())
        flights.save_flight(atlas, regrouped._replace(named_survey=flight.named_survey))
    return keys
