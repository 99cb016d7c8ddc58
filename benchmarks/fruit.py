"""Fruit in every pixel of 9-megapixel photos, through Kafka into the atlas, beside sliced YOLO."""

from pathlib import Path

from benchmarks.harness import peer_figure, simulated, table, time_run
from ripemap_schemas.cores import core_count


def measure(work: Path) -> str:
    flight = simulated(work / "flight", "--seed", 100, "--rows", 10, "--trees", 64)
    fruit = ("--model", "fruit", "--orchard", flight / "orchard.geojson")
    ours = time_run(flight, work / "a.gpkg", *fruit, "--no-align")
    aligned = time_run(flight, work / "b.gpkg", *fruit)
    peers = peer_figure("sliced_yolo", flight, core_count(), apart=True)
    rows = [
        (
            f"Ripemap, `--no-align`, at a peak of {ours.peak_gb:.1f} GB",
            f"{ours.photos_per_s:.2f}",
            "",
            "",
        ),
        (f"Ripemap, aligned, {aligned.peak_gb:.1f} GB", f"{aligned.photos_per_s:.2f}", "", ""),
    ]
    rows += [
        (
            f"Sliced YOLO11n in {form}",
            f"{rate:.2f}",
            *(f"{run.photos_per_s / rate:.1f}" for run in (ours, aligned)),
        )
        for form, rate in peers.items()
    ]
    return table(("", "Photos a second", "Ripemap is this many times it", "Aligned"), rows)
