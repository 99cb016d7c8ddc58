"""The command that plans a flight."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ripemap.commands import options as opt
from ripemap.commands.mapping import RequiredMap
from ripemap.output import say, say_json, say_table, warn
from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM


def plan(
    orchard_map: RequiredMap,
    camera: Annotated[Path | None, Option(help="Any photo that the camera has taken.")] = None,
    megapixels: Annotated[
        float | None, Option(min=1, max=210, help="With --focal-35mm, in place of a photo.")
    ] = None,
    focal: opt.Focal = None,
    tilt: Annotated[float, Option(min=30, max=90, help="Degrees below the horizon.")] = 45,
    interval: Annotated[float, Option(min=0.1, help="The fewest seconds between photos.")] = 2,
    shutter: Annotated[int, Option(min=30, help="1000 means 1/1000 s.")] = 1000,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    kml: Annotated[Path | None, Option(help="A folder for each block's boundary, as KML.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Give the height, tilt, speed and overlap that resolve fruit, and the time and disk."""
    from ripemap_atlas.missions.planning import DroneCamera, plan_blocks
    from ripemap_atlas.orchard.maps.reading import read_orchard_map
    from ripemap_atlas.orchard.maps.writing import write_boundaries
    from ripemap_atlas.orchard.trees import Orchard

    optics = DroneCamera(*_optics(camera, megapixels, focal), interval, 1 / shutter)
    orchard = Orchard(read_orchard_map(orchard_map, on_guess=warn))
    plans, outlines = zip(*plan_blocks(orchard, optics, fruit_mm, tilt), strict=True)
    if kml:
        write_boundaries(kml, [each.block or "orchard" for each in plans], outlines)
    if as_json:
        say_json(*(each._asdict() for each in plans))
        return
    first = plans[0]
    aim = "straight down" if tilt > 80 else "across the rows, once from each side"
    say(
        f"Fly along the rows, {first.height_m:g} m above the ground, at {first.speed_m_s:g} m/s "
        "or less.",
        f"Tilt the camera {tilt:g} degrees down, looking {aim}. A fruit will be "
        f"{first.fruit_px:.0f} px wide.",
        f"Take a photo every {first.photo_spacing_m:g} m ({first.overlap:.0%} overlap), at "
        f"1/{shutter} s or faster, "
        f"on lines {first.line_spacing_m:g} m apart ({first.side_overlap:.0%}).",
        "Fly past the ends of the rows: they tell Ripemap which tree is which.",
        "",
    )
    rows = [
        (p.block, f"{p.trees:,}", p.row_bearing_deg, f"{p.photos:,}", p.minutes, p.gigabytes)
        for p in plans
    ]
    say_table(("Block", "Trees", "Row bearing", "Photos", "Minutes", "GB"), rows)


def _optics(
    photo: Path | None, megapixels: float | None, focal_35mm: float | None
) -> tuple[int, int, float]:
    from ripemap_schemas.envelope import Envelope
    from ripemap_schemas.tags.lens import px_per_35mm
    from ripemap_schemas.tags.reading import read_file_tags

    if photo is None:
        if megapixels is None or focal_35mm is None:
            raise RipemapError("name the camera: --camera PHOTO, or --megapixels with --focal-35mm")
        size = round((megapixels * 1e6 * 4 / 3) ** 0.5), round((megapixels * 1e6 * 3 / 4) ** 0.5)
        return *size, focal_35mm * px_per_35mm(size)
    try:
        tags = read_file_tags(photo, Envelope(focal_35mm=focal_35mm))
    except BadPhotoError as error:
        raise RipemapError(f"{photo}: {error}") from error
    if tags.lens is None:
        raise RipemapError(f"{photo}: its tags give no focal length; add --focal-35mm")
    return max(tags.width, tags.height), min(tags.width, tags.height), tags.lens.focal_x
