"""Write a simulated flight: photos, the map and the truth."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ripemap_common.cores import core_count
from ripemap_common.errors import RipemapError
from ripemap_simulator.camera import Camera
from ripemap_simulator.cut_out_sprites import LabelledPictures
from ripemap_simulator.dji import tagged_jpeg
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import FruitInView, Scene
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.tag_errors import TaggedPose, tagged_poses
from ripemap_simulator.truth import write_map, write_truth

MAP_FILE, PHOTO_FOLDER, TRUTH_FOLDER = "orchard.geojson", "photos", "truth"
MOST_THREADS = 4


class Flight:
    """Writes the map at once, and the rest as `photos` is read to its end."""

    def __init__(
        self, scenario: Scenario, folder: Path, textures: Iterable[LabelledPictures] = ()
    ) -> None:
        if folder.exists() and any(folder.iterdir()):
            raise RipemapError(f"{folder}: is not empty; simulate into a new folder")
        self._scenario, self._folder = scenario, folder
        self._scene = Scene(scenario, textures)
        shots = true_cameras(scenario)
        self._shots = sorted(
            zip(shots, tagged_poses(scenario, shots), strict=True), key=lambda s: s[0].time_s
        )
        folder.mkdir(parents=True, exist_ok=True)
        write_map(folder / MAP_FILE, scenario, self._scene.orchard)

    def __len__(self) -> int:
        return len(self._shots)

    def photos(self) -> Iterator[Path]:
        """Each photo once it is written, in the order of capture."""
        seen = {}
        threads = ThreadPoolExecutor(min(MOST_THREADS, core_count()))
        try:
            for path, sightings in threads.map(
                self._shoot, range(len(self)), *zip(*self._shots, strict=True)
            ):
                seen[path.name] = sightings
                yield path
        finally:
            threads.shutdown(cancel_futures=True)
        write_truth(self._folder / TRUTH_FOLDER, self._scenario, self._scene.orchard, seen)

    def _shoot(self, number: int, shot: Camera, belief: TaggedPose) -> tuple[Path, FruitInView]:
        pixels, sightings = self._scene.photograph(shot)
        path = self._folder / PHOTO_FOLDER / f"drone{shot.drone + 1}" / f"DJI_{number + 1:04}.JPG"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            tagged_jpeg(pixels, self._scenario, self._scene.orchard.bearing_deg, shot, belief)
        )
        return path, sightings
