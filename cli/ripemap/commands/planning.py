"""The command that plans a flight."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ripemap.commands import options as opt
from ripemap.output import say, say_json, say_table
from ripemap_schemas.fruit_scale import DEFAULT_FRUIT_MM


def plan(
    orchard_map: opt.RequiredMap,
    camera: Annotated[Path | None, Option(help="Any photo that the camera has taken.")] = None,
    megapixels: Annotated[
        float | None, Option(min=1, max=210, help="With --focal-35mm, in place of a photo.")
    ] = None,
    focal: opt.Focal = None,
    tilt: Annotated[float, Option(min=30, max=90, help="Degrees below the horizon.")] = 45,
    interval: Annotated[float, Option(min=0.1, help="The fewest seconds between photos.")] = 2,
    shutter: Annotated[int, Option(min=30, help="The shutter speed; 1000 means 1/1000 s.")] = 1000,
    fruit_mm: opt.FruitMm = DEFAULT_FRUIT_MM,
    kml: Annotated[Path | None, Option(help="A folder for each block's boundary, as KML.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Work out how to fly, so that the photos show the fruit.

    It gives the height, tilt, speed and overlap, and the time and disk space for each block.
    """
    from ripemap_app.planning import optics_of, plan_flights

    plans = plan_flights(
        orchard_map,
        optics_of(camera, megapixels, focal),
        interval_s=interval,
        exposure_s=1 / shutter,
        tilt_deg=tilt,
        fruit_mm=fruit_mm,
        kml_folder=kml,
    )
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
