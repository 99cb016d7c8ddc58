"""Commands that read photos' tags."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table, warn
from ripemap_atlas.store.address import Address
from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import name_of, read_picture_file
from ripemap_schemas.examined import photo_id_of
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM
from ripemap_schemas.photo import NO_POSITION, PhotoTags
from ripemap_schemas.tags.kind import not_searched
from ripemap_schemas.tags.reading import read_file_tags

if TYPE_CHECKING:
    from ripemap_atlas.orchard.ground_points import Location

SHOWN = {
    "lon": ".7f",
    "lat": ".7f",
    "height_m": ".1f",
    "yaw": ".1f",
    "pitch": ".1f",
    "roll": ".1f",
    "fruit_px": ".0f",
}


def inspect(
    photos: opt.Photos,
    height: opt.Height = None,
    yaw: opt.Yaw = None,
    pitch: opt.Pitch = None,
    focal: opt.Focal = None,
    logs: opt.Logs = None,
    clock_offset: opt.ClockOffset = 0,
    mount: opt.MountKind = "gimbal",
    mount_yaw: opt.MountYaw = 0,
    every: opt.Every = None,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    as_json: opt.Json = False,
) -> None:
    """Show each photo's pose as Ripemap reads it, and whether its scale resolves fruit."""
    from ripemap_app.picture_kinds import KindFinder
    from ripemap_producers.flights import list_flights
    from ripemap_producers.outgoing import EnvelopeBuilder

    pose_lookup = opt.poser_of(logs, clock_offset, mount, mount_yaw, pitch)
    envelope_builder = EnvelopeBuilder(
        opt.envelope_of(height, yaw, pitch, focal), None, pose_lookup
    )
    rows, kinds = [], KindFinder()
    for shot in chain.from_iterable(list_flights(photos, envelope_builder, every)):
        name, problem = shot.envelope.name, shot.envelope.problem or shot.unreadable
        if shot.tags and not problem:
            tags = shot.tags.model_copy(update={"kind": kinds.kind_of(shot.tags, name, shot.read)})
            rows.append(row := {"name": name, **_describe(tags, fruit_mm)})
        else:
            warn(f"{name}: {problem}")
            row = {"name": name, "error": problem}
        if as_json:
            say_json(row)
    if not rows:
        raise typer.Exit(1)
    if not as_json:
        say_table(["name", *SHOWN, "taken_at", "note"], map(_cells, rows))


def _describe(tags: PhotoTags, fruit_mm: float) -> dict[str, Any]:
    from ripemap_atlas.geometry.camera import missing_for_camera
    from ripemap_atlas.geometry.resolution import resolution_of

    missing = missing_for_camera(tags)
    note = f"needs {', '.join(missing)}" if missing else "shows no ground"
    if scale := resolution_of(tags, fruit_mm):
        too_high = f"too high for fruit; fly at {int(scale.highest_m)} m or lower"
        note = "resolves fruit" if scale.resolves_fruit else too_high
    if tags.pose.lon is None:
        note = NO_POSITION
    elif tags.kind:
        note = not_searched(tags.kind)
    return {
        **tags.pose.model_dump(),
        **tags.model_dump(include={"taken_at", "width", "height", "orientation", "camera", "kind"}),
        "focal_px": round(tags.lens.focal_x, 1) if tags.lens else None,
        "fruit_px": round(scale.fruit_px, 1) if scale else None,
        "resolves_fruit": scale.resolves_fruit and not tags.kind if scale else None,
        "note": " ".join([f"{note}.", *tags.notes]) if tags.notes else note,
        "notes": tags.notes,
    }


def _cells(row: dict[str, Any]) -> list[str | None]:
    numbers = [
        None if row[key] is None else format(row[key], style) for key, style in SHOWN.items()
    ]
    return [row["name"], *numbers, row["taken_at"], row["note"]]


def locate(
    photo: Path,
    x: Annotated[float, typer.Argument(help="Pixels from the left of the upright picture.")],
    y: Annotated[float, typer.Argument(help="Pixels from its top.")],
    atlas: Annotated[
        Address | None,
        typer.Option(parser=Address, metavar="ATLAS", help="Use the corrected pose in this atlas."),
    ] = None,
    height: opt.Height = None,
    yaw: opt.Yaw = None,
    pitch: opt.Pitch = None,
    focal: opt.Focal = None,
    as_json: opt.Json = False,
) -> None:
    """Show where a pixel lies on the ground."""
    from ripemap_atlas.orchard import ground_points

    try:
        tags = read_file_tags(photo, opt.envelope_of(height, yaw, pitch, focal))
        found = _locate_in(atlas, photo, tags, x, y) if atlas else ground_points.locate(tags, x, y)
    except BadPhotoError as error:
        raise RipemapError(f"{name_of(photo)}: {error}") from error
    if found.lon is None:
        warn(f"{name_of(photo)}: that pixel's ray misses the ground, or nearly so.")
    if as_json:
        say_json(found._asdict())
    elif found.lon is not None:
        say(f"lon {found.lon:.7f}, lat {found.lat:.7f}, give or take {found.sigma_m:.1f} m")


def _locate_in(atlas: Address, photo: Path, own: PhotoTags, x: float, y: float) -> "Location":
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.derive.orchards import load_map
    from ripemap_atlas.orchard import ground_points
    from ripemap_atlas.orchard.site import site_of
    from ripemap_atlas.store.photos import find_photo

    with open_atlas(atlas) as store:
        stored = find_photo(store, photo_id_of(read_picture_file(photo)))
        if stored is None:
            raise BadPhotoError(f"is not in {atlas}")
        site = site_of(stored, load_map(store, stored.orchard))
    filled = {"pose": stored.tags.pose.filled_from(own.pose), "lens": stored.tags.lens or own.lens}
    return ground_points.locate(
        stored.tags.model_copy(update=filled), x, y, site, stored.correction
    )
