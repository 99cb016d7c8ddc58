"""Fruit in every pixel of 9-megapixel photos, through Kafka and into the atlas, beside sliced
YOLO.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import MACHINE, peer_figure, ripemap, time_run
from ripemap_schemas.cores import core_count

ORCHARD = ("--seed", 100, "--rows", 10, "--trees", 64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="a Python with ultralytics, onnx and onnxruntime")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        flight = work / "flight"
        subprocess.run(ripemap("simulate", flight, *ORCHARD), check=True, capture_output=True)
        photos = flight / "photos"
        count = len(list(photos.rglob("*.JPG")))
        fruit = ("--model", "fruit", "--orchard", flight / "orchard.geojson")
        ours = time_run(photos, work / "a.gpkg", *fruit, "--no-align")
        aligned = time_run(photos, work / "b.gpkg", *fruit)
        peer = peer_figure("sliced_yolo", flight, core_count(), python=options.peer_python)
    print(f"{MACHINE}; {count} simulated photos")
    print(f"Ripemap: {ours.photos_per_s:.2f} photos/s, peak {ours.peak_gb:.2f} GB")
    print(
        f"Sliced YOLO11n: {peer:.2f} photos/s; Ripemap is {ours.photos_per_s / peer:.1f} times that"
    )
    print(
        f"Aligned: {aligned.photos_per_s:.2f} photos/s, {aligned.photos_per_s / peer:.1f} times "
        "YOLO's; "
        f"the run takes {aligned.seconds / ours.seconds - 1:.0%} longer, peak "
        f"{aligned.peak_gb:.2f} GB"
    )


if __name__ == "__main__":
    main()
