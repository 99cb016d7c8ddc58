"""Write a simulated flight: photos, the map and the truth."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ripemap_common.cores import core_count
from ripemap_common.errors import RipemapError
from ripemap_simulator.camera import Camera
from ripemap_simulator.cut_out_tiles import LabelledPictures
from ripemap_simulator.dji import tagged_jpeg
from ripemap_simulator.flight_path import true_cameras
from ripemap_simulator.render import FruitInView, Scene
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.tag_errors import TaggedPose, tagged_poses
from ripemap_simulator.truth import write_cameras, write_map, write_truth

MAP_FILE, PHOTO_FOLDER, TRUTH_FOLDER = "orchard.geojson", "photos", "truth"
MOST_THREADS = 4


class Flight:
    """A simulated flight that is being written into an empty folder.

    The map is written at once, the photos as `photos` yields them, and the truth after the last
    one. `textures` is as for `Scene`.
    """

    def __init__(
        self, scenario: Scenario, folder: Path, textures: Iterable[LabelledPictures] = ()
    ) -> None:
        if folder.exists() and any(folder.iterdir()):
            raise RipemapError(f"{folder}: is not empty; simulate into a new folder")
        self._scenario, self._folder = scenario, folder
        self._scene = Scene(scenario, textures)
        cameras = true_cameras(scenario)
        self._exposures = sorted(
            zip(cameras, tagged_poses(scenario, cameras), strict=True),
            key=lambda pair: pair[0].time_s,
        )
        folder.mkdir(parents=True, exist_ok=True)
        write_map(folder / MAP_FILE, scenario, self._scene.orchard)

    def __len__(self) -> int:
        return len(self._exposures)

    def photos(self) -> Iterator[Path]:
        """Render and write each photo, and yield its path, in the order of capture."""
        fruit_by_photo = {}
        threads = ThreadPoolExecutor(min(MOST_THREADS, core_count()))
        try:
            for path, in_view in threads.map(
                self._write_photo, range(len(self)), *zip(*self._exposures, strict=True)
            ):
                fruit_by_photo[path.name] = in_view
                yield path
        finally:
            threads.shutdown(cancel_futures=True)
        truth, orchard = self._folder / TRUTH_FOLDER, self._scene.orchard
        write_truth(truth, self._scenario, orchard, fruit_by_photo)
        cameras = {name: c for name, (c, _) in zip(fruit_by_photo, self._exposures, strict=True)}
        write_cameras(truth / "cameras.csv", self._scenario, orchard.bearing_deg, cameras)

    def _write_photo(
        self, number: int, camera: Camera, tagged: TaggedPose
    ) -> tuple[Path, FruitInView]:
        pixels, in_view = self._scene.photograph(camera)
        path = self._folder / PHOTO_FOLDER / f"drone{camera.drone + 1}" / f"DJI_{number + 1:04}.JPG"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            tagged_jpeg(pixels, self._scenario, self._scene.orchard.bearing_deg, camera, tagged)
        )
        return path, in_view
