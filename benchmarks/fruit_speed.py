"""Fruit in every pixel of 9-megapixel photos, through Kafka and into the atlas, beside sliced
YOLO.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import MACHINE, distinct_copies, peer_figure, ripemap, time_run
from ripemap.cores import core_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="a Python with ultralytics, onnx and onnxruntime")
    parser.add_argument("--photos", type=int, default=200)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = Path(scratch)
        flight = work / "flight"
        subprocess.run(ripemap("simulate", flight, "--seed", 100), check=True, capture_output=True)
        photos = distinct_copies(sorted(flight.rglob("*.JPG")), options.photos, work / "photos")
        ours = time_run(
            photos, work / "a.gpkg", "--model", "fruit", "--orchard", flight / "orchard.geojson"
        )
        peer = peer_figure("sliced_yolo", flight, core_count(), python=options.peer_python)
    print(f"{MACHINE}; {options.photos} simulated photos")
    print(f"Ripemap: {ours.photos_per_s:.2f} photos/s, peak {ours.peak_gb:.2f} GB")
    print(
        f"Sliced YOLO11n: {peer:.2f} photos/s; Ripemap is {ours.photos_per_s / peer:.1f} times that"
    )


if __name__ == "__main__":
    main()
