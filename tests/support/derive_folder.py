"""Make the atlas of a simulated flight's folder in one process, without Kafka and Spark.

As a script it works with whichever Ripemap runs it, and prints the CPU seconds for each photo.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.orchard.maps.reading import read_orchard_map
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_common.files import find_pictures
from ripemap_schemas.envelope import DEFAULT_ORCHARD, Envelope
from ripemap_schemas.examined import ExaminedPhoto, ReceivedPhoto
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_vision.model_file import FRUIT_MODEL


def examine_folder(folder: Path) -> list[ExaminedPhoto]:
    """Run the shipped detector on each photo of a folder."""
    examiner = Examiner([FRUIT_MODEL], ExaminerOptions())
    return [
        examiner.examine(path.read_bytes(), Envelope(name=path.name).model_dump_json().encode())
        for path in find_pictures([folder])
    ]


def derive_photos(atlas_file: Path, map_file: Path, photos: Sequence[ExaminedPhoto]) -> None:
    """Write a new atlas with the final answers from some photos."""
    received = (
        ReceivedPhoto(topic="t", partition=0, offset=n, drone=None, examined=photo)
        for n, photo in enumerate(photos)
    )
    with GeoPackage(atlas_file, write=True) as atlas:
        save_map(atlas, DEFAULT_ORCHARD, read_orchard_map(map_file))
        record(atlas, "source", received)
        Deriver(atlas).finish()


def main(flight: Path, atlas_file: Path) -> None:
    start = time.process_time()
    derive_photos(atlas_file, flight / "orchard.geojson", photos := examine_folder(flight))
    print((time.process_time() - start) / len(photos))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
