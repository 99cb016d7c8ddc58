"""Time a part of a survey in 20-megapixel photos, with and without the first pass."""

from pathlib import Path

from sqlalchemy import text

from benchmarks.harness import simulated, table, time_run
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_common.cores import core_count

SURVEY_PHOTOS = 10_000
FLIGHT = {"seed": 103, "rows": 8, "trees": 60, "width": 5960, "height": 17, "overlap": 0.75}
OPTIONS = {
    "`--model fruit --every-pixel`": ("--model", "fruit", "--every-pixel"),
    "`--model fruit`": ("--model", "fruit"),
    "By default, with labels too": (),
}


def measure(work: Path) -> str:
    flight = simulated(work / "flight", *(f"--{key}={value}" for key, value in FLIGHT.items()))
    rows, rates = [], []
    for number, (name, options) in enumerate(OPTIONS.items()):
        file = work / f"{number}.gpkg"
        run = time_run(flight, file, "--orchard", flight / "orchard.geojson", *options)
        with open_atlas(Address(file)) as atlas:
            ((photos, size),) = atlas.rows(text("SELECT count(*), avg(size_bytes) FROM photos"))
            blocks = atlas.rows(text("SELECT count(fruit), sum(fruit) FROM trees GROUP BY block"))
        rates.append(run.photos_per_s * sum(trees for trees, _ in blocks) / photos)
        hours = SURVEY_PHOTOS * core_count() / run.photos_per_s / 3600
        fruit = "; ".join(f"{fruit:,.0f}" for _, fruit in blocks)
        rows.append(
            (name, f"{rates[-1]:.1f}", f"{rates[-1] / rates[0]:.2f}", fruit, f"{hours:.1f}")
        )
    header = "Trees a second", "Times the first", "Fruit by block", "Core-hours for 40 hectares"
    return (
        f"{table(('', *header), rows)}\n\nFrom {photos} simulated photos of {size / 1e6:.1f} MB, "
        f"which take {file.stat().st_size / photos / 1e6:.2f} MB of atlas each."
    )
