"""Take evidence out of an atlas, and bring every answer up to date."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ripemap_atlas.derive.flights import regroup
from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.pins import photo_called
from ripemap_atlas.derive.seasons import refresh_orchard
from ripemap_atlas.derive.steps import update_figures
from ripemap_atlas.records import FlightKey
from ripemap_atlas.store import flights, removal, surveys
from ripemap_atlas.store.answers import Touched
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.removal import PhotoKey
from ripemap_common.errors import RipemapError
from ripemap_common.words import counted

MOST_NAMED = 20


class Selection(NamedTuple):
    """What to remove: the first of these that is given. Those after it narrow it down."""

    model: str | None = None
    photo: str | None = None
    flight: str | None = None
    survey: str | None = None
    orchard: str | None = None


class Removal(NamedTuple):
    """What a selection comes to in an atlas."""

    description: str
    photos: list[PhotoKey]
    orchards: list[str]
    model: str | None = None
    """If it is set, the photos stay and only this model's predictions go."""
    whole_orchard: bool = False


def plan_removal(atlas: Store, chosen: Selection) -> Removal:
    """Find what would go. Raises if the selection names nothing, or more than one thing."""
    with atlas.reading():
        if chosen.orchard is not None and chosen.orchard not in (
            names := surveys.orchard_names(atlas)
        ):
            raise _not_there(atlas, "orchard", chosen.orchard, names)
        given = {name: getattr(chosen, name) for name in FlightKey._fields}
        where = {name: value for name, value in given.items() if value is not None}
        if chosen.photo is not None:
            where["fid"] = photo_called(atlas, chosen.photo, chosen.orchard)
        if chosen.model is not None:
            return _of_model(atlas, chosen.model, where)
        if list(where) == ["orchard"]:
            return _of_orchard(atlas, where["orchard"])
        return _of_photos(atlas, chosen, removal.photos_where(atlas, **where))


def _not_there(atlas: Store, kind: str, name: str | None, names: Sequence[str]) -> RipemapError:
    listed = ", ".join(map(repr, names[:MOST_NAMED])) + " and more" * (len(names) > MOST_NAMED)
    return RipemapError(f"{atlas.address}: has no {kind} {name!r}; it has {listed or 'none'}")


def _of_model(atlas: Store, model: str, where: dict) -> Removal:
    if not (photos := removal.photos_examined_by(atlas, model, **where)):
        raise _not_there(atlas, "such results of the model", model, removal.model_names(atlas))
    description = (
        f"what the model {model} found in {counted(len(photos), 'photo')} (the photos stay)"
    )
    return Removal(description, photos, sorted({p.flight.orchard for p in photos}), model)


def _of_orchard(atlas: Store, orchard: str) -> Removal:
    photos = removal.photos_where(atlas, orchard=orchard)
    count = partial(removal.row_count, atlas, orchard=orchard)
    parts = _listed(
        {
            "mapped tree": count("trees"),
            "photo": len(photos),
            "flight": count("flights"),
            "pin": removal.pin_count(atlas, [photo.fid for photo in photos]),
            "picked mark": count("picked"),
            "field record": count("samples"),
        }
    )
    return Removal(f"the orchard {orchard}, with {parts}", photos, [orchard], whole_orchard=True)


def _of_photos(atlas: Store, chosen: Selection, photos: list[PhotoKey]) -> Removal:
    kind = next(name for name in ("photo", "flight", "survey") if getattr(chosen, name) is not None)
    name = getattr(chosen, kind)
    if not photos and kind == "photo":
        raise RipemapError(f"{atlas.address}: {name} is not of that flight or survey")
    if not photos:
        scope = {"orchard": chosen.orchard} if chosen.orchard else {}
        known = {getattr(each.key, kind) for each in flights.flights_where(atlas, **scope)}
        raise _not_there(atlas, kind, name, sorted(known))
    for field, option in (("orchard", "--orchard-name"), ("survey", "--survey")):
        if len(found := sorted({getattr(photo.flight, field) for photo in photos})) > 1:
            raise RipemapError(
                f"{atlas.address}: more than one {field} has a {kind} {name!r}; choose with "
                f"{option}: {', '.join(found)}"
            )
    survey = {"orchard": photos[0].flight.orchard, "survey": photos[0].flight.survey}
    is_whole_survey = len(photos) == removal.row_count(atlas, "photos", **survey)
    parts = _listed(
        {
            "photo": len(photos),
            "pin": removal.pin_count(atlas, [photo.fid for photo in photos]),
            "picked mark": removal.row_count(atlas, "picked", **survey) if is_whole_survey else 0,
        }
    )
    description = f"the {kind} {name} of the orchard {survey['orchard']}: {parts}"
    return Removal(description, photos, [survey["orchard"]])


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "its rules"


def remove(atlas: Store, chosen: Selection, plan: Removal) -> None:
    """Carry out a plan in one transaction. The flights that lose something are left to derive."""
    touched = Touched(set(), set())
    with atlas.writing():
        atlas.lock_orchards(*plan.orchards)
        # In a database, a stream may have added photos since the user agreed.
        if plan_removal(atlas, chosen) != plan:
            raise RipemapError(f"{atlas.address}: has changed meanwhile, so nothing was removed")
        for photo in plan.photos:
            if plan.model:
                removal.delete_prediction(atlas, photo.fid, plan.model)
            else:
                removal.delete_photo(atlas, photo.fid, touched)
        if plan.whole_orchard:
            removal.delete_orchard(atlas, *plan.orchards)
            return
        for key in sorted({photo.flight for photo in plan.photos}):
            for remaining in [key] if plan.model else regroup(atlas, key):
                flights.unsettle_flight(atlas, remaining)
        update_figures(atlas, touched, partial(load_varieties, atlas))
        for orchard in plan.orchards:
            removal.delete_orphaned_picks(atlas, orchard)
            refresh_orchard(atlas, orchard)
