"""The commands that read photos' tags: `inspect` and `locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ripemap.commands import option_groups as groups
from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table, warn
from ripemap_atlas.store.address import Address
from ripemap_common.files import name_of
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM

if TYPE_CHECKING:
    from ripemap_app.inspecting import InspectedPhoto

NUMBER_FORMATS = {
    "lon": ".7f",
    "lat": ".7f",
    "height_m": ".1f",
    "yaw": ".1f",
    "pitch": ".1f",
    "roll": ".1f",
    "fruit_px": ".0f",
}


def inspect(
    *,
    photos: opt.Photos,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    every: opt.Every = None,
    tags: groups.MissingTags,
    logs: groups.FlightLogs,
    as_json: opt.Json = False,
) -> None:
    """Show where each photo was taken, and if it can show fruit.

    It gives the pose as Ripemap reads it, and how many pixels wide a fruit would be.
    """
    from ripemap_app.inspecting import UnusablePhoto, inspect_photos

    usable = []
    for photo in inspect_photos(groups.photo_source(photos, every, tags, logs), fruit_mm):
        if isinstance(photo, UnusablePhoto):
            warn(f"{photo.name}: {photo.problem}")
            record = {"name": photo.name, "error": photo.problem}
        else:
            usable.append(record := _record_of(photo))
        if as_json:
            say_json(record)
    if not usable:
        raise typer.Exit(1)
    if not as_json:
        say_table(["name", *NUMBER_FORMATS, "taken_at", "note"], map(_cells, usable))


def _record_of(photo: "InspectedPhoto") -> dict[str, Any]:
    tags = photo.tags
    return {
        "name": photo.name,
        **tags.pose.model_dump(),
        **tags.model_dump(include={"taken_at", "width", "height", "orientation", "camera", "kind"}),
        "focal_px": round(tags.lens.focal_x, 1) if tags.lens else None,
        "fruit_px": None if photo.fruit_px is None else round(photo.fruit_px, 1),
        "resolves_fruit": photo.resolves_fruit,
        "note": photo.note,
        "notes": tags.notes,
    }


def _cells(record: dict[str, Any]) -> list[str | None]:
    numbers = [
        None if record[key] is None else format(record[key], style)
        for key, style in NUMBER_FORMATS.items()
    ]
    return [record["name"], *numbers, record["taken_at"], record["note"]]


def locate(
    *,
    photo: Annotated[Path, Argument(help="A JPEG.")],
    x: Annotated[float, Argument(help="Pixels from the left of the upright picture.")],
    y: Annotated[float, Argument(help="Pixels from its top.")],
    atlas: Annotated[
        Address | None,
        Option(parser=Address, metavar="ATLAS", help="Use the corrected pose in this atlas."),
    ] = None,
    tags: groups.MissingTags,
    as_json: opt.Json = False,
) -> None:
    """Show where a pixel of a photo lies on the ground."""
    from ripemap_app.locating import locate_pixel

    found = locate_pixel(photo, x, y, tags.envelope(), atlas)
    if found.lon is None:
        warn(f"{name_of(photo)}: that pixel's ray misses the ground, or nearly so.")
    if as_json:
        say_json(found._asdict())
    elif found.lon is not None:
        say(f"lon {found.lon:.7f}, lat {found.lat:.7f}, give or take {found.sigma_m:.1f} m")
