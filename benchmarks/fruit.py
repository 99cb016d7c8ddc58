"""Time the search for fruit in 9-megapixel photos, from Kafka to the atlas, beside sliced YOLO."""

from pathlib import Path

from benchmarks.harness import peer_figure, simulated, table, time_run
from ripemap_common.cores import core_count


def measure(work: Path) -> str:
    flight = simulated(work / "flight", "--seed", 100, "--rows", 10, "--trees", 64)
    fruit = ("--model", "fruit", "--orchard", flight / "orchard.geojson")
    options = (("--every-pixel", "--no-align"), ("--no-align",), ())
    runs = [time_run(flight, work / f"{n}.gpkg", *fruit, *more) for n, more in enumerate(options)]
    peers = peer_figure("sliced_yolo", flight, core_count(), apart=True)
    rows = [
        ("Photos a second", *(f"{run.photos_per_s:.2f}" for run in runs)),
        ("Peak memory, GB", *(f"{run.peak_gb:.1f}" for run in runs)),
    ]
    rows += [
        (
            f"Times sliced YOLO11n in {form}, at {rate:.2f} a second",
            *(f"{run.photos_per_s / rate:.1f}" for run in runs),
        )
        for form, rate in peers.items()
    ]
    return table(("", *(f"`{' '.join(more)}`" if more else "By default" for more in options)), rows)
