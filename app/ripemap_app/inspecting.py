"""Read photos' poses as the pipeline would, and say whether their scale resolves fruit."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ripemap_app.photo_source import PhotoSource
from ripemap_app.picture_kinds import KindFinder
from ripemap_atlas.geometry.camera import missing_for_camera
from ripemap_atlas.geometry.resolution import is_below_launch, resolution_of
from ripemap_producers.flights import list_flights
from ripemap_schemas.photo import NO_POSITION, PhotoTags
from ripemap_schemas.tags.kind import not_searched


class InspectedPhoto(NamedTuple):
    """A photo's tags, and what follows from them."""

    name: str | None
    tags: PhotoTags
    fruit_px: float | None
    """The width of a fruit in the photo; None if the tags do not give the scale."""
    resolves_fruit: bool | None
    note: str
    """The verdict in words, followed by any doubts about the tags."""


class UnusablePhoto(NamedTuple):
    name: str | None
    problem: str | None


def inspect_photos(
    source: PhotoSource, fruit_mm: float
) -> Iterator[InspectedPhoto | UnusablePhoto]:
    """Inspect each photo of the source. No model is run."""
    kinds = KindFinder()
    flights = list_flights(source.places, source.envelope_builder(), source.frame_every_m)
    for photo in chain.from_iterable(flights):
        name, problem = photo.envelope.name, photo.envelope.problem or photo.unreadable
        if photo.tags and not problem:
            kind = kinds.kind_of(photo.tags, name, photo.read)
            yield _inspect(name, photo.tags.model_copy(update={"kind": kind}), fruit_mm)
        else:
            yield UnusablePhoto(name, problem)


def _inspect(name: str | None, tags: PhotoTags, fruit_mm: float) -> InspectedPhoto:
    scale = resolution_of(tags, fruit_mm)
    if tags.pose.lon is None:
        verdict = NO_POSITION
    elif tags.kind:
        verdict = not_searched(tags.kind)
    elif is_below_launch(tags):
        verdict = "no higher than its launch point, so the picture itself must give the scale"
    elif not scale:
        missing = missing_for_camera(tags)
        verdict = f"needs {', '.join(missing)}" if missing else "shows no ground"
    elif scale.resolves_fruit:
        verdict = "resolves fruit"
    else:
        verdict = f"too high for fruit; fly at {int(scale.highest_m)} m or lower"
    return InspectedPhoto(
        name,
        tags,
        scale.fruit_px if scale else None,
        scale.resolves_fruit and not tags.kind if scale else None,
        " ".join([f"{verdict}.", *tags.notes]) if tags.notes else verdict,
    )
