"""A part of a survey in 20-megapixel photos, with default options, scaled to the whole."""

from pathlib import Path

import numpy as np

from benchmarks.harness import simulated, time_run
from ripemap_atlas.store.address import Address
from ripemap_schemas.cores import core_count

SURVEY_PHOTOS, TILE_PX = 10_000, 128
FLIGHT = (
    "--seed",
    101,
    "--rows",
    8,
    "--trees",
    60,
    "--width",
    5960,
    "--height",
    17,
    "--overlap",
    0.75,
)


def measure(work: Path) -> str:
    flight, file = simulated(work / "flight", *FLIGHT), work / "a.gpkg"
    run = time_run(flight, file, "--orchard", flight / "orchard.geojson")
    with Address(file).open() as atlas:
        ((photos, pixels, size),) = atlas.rows(
            "SELECT count(*), sum(width * height), avg(size_bytes) FROM photos"
        )
        fruit = atlas.rows("SELECT photo_id, x, y FROM detections WHERE x IS NOT NULL")
    tiles = {(photo, x // TILE_PX, y // TILE_PX) for photo, x, y in fruit}
    core_s = core_count() / run.photos_per_s
    return (
        f"From {photos} simulated photos of {pixels / photos / 1e6:.0f} megapixels and "
        f"{size / 1e6:.1f} MB: "
        f"{core_s:.2f} s of one core and {file.stat().st_size / photos / 1e6:.2f} MB of atlas "
        "each,\n"
        f"so {np.round(SURVEY_PHOTOS * core_s / 3600, 1)} core-hours for {SURVEY_PHOTOS:,}. "
        f"Tiles of {TILE_PX} px with fruit in them are {len(tiles) * TILE_PX**2 / pixels:.0%} "
        "of the pixels."
    )
