"""The demo: a simulated flight, sent through the real pipeline into a new atlas."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from ripemap_app.atlas_setup import OrchardSetup, lock_atlas, prepare_atlas
from ripemap_app.importing import send_and_store
from ripemap_app.pipeline.config import PipelineConfig
from ripemap_app.progress import SILENT, Progress
from ripemap_app.summaries import RunSummary, summarise_run
from ripemap_atlas.store.address import Address
from ripemap_common.errors import RipemapError
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.source_files import SourceFile
from ripemap_producers.unsent import Unsent
from ripemap_simulator.flight import MAP_FILE, Flight
from ripemap_simulator.scenario import Scenario

log = logging.getLogger(__name__)
DEMO_MARK = ".made-by-ripemap-demo"


class Demo:
    """A demo that is ready to run in `folder`, where it replaces an earlier one."""

    def __init__(self, folder: Path, seed: int, config: PipelineConfig) -> None:
        self._config = config.resolved()
        atlas_file, self._flight_folder = folder / "demo.gpkg", folder / "flight"
        self.address = Address(atlas_file)
        _clear_earlier_demo(folder, atlas_file, self._flight_folder)
        scenario = Scenario(seed=seed)
        self._flight = Flight(scenario, self._flight_folder)
        log.info("Flying %d simulated drones over a simulated orchard.", scenario.drones)

    def run(self, on_map_stored: Callable[[], None], progress: Progress = SILENT) -> RunSummary:
        """Draw the photos and store them. `on_map_stored` is called once there is a map to show."""
        orchard, unsent = OrchardSetup(map_file=self._flight_folder / MAP_FILE), Unsent()
        with prepare_atlas(self.address, orchard) as atlas:
            on_map_stored()
            files = map(SourceFile, self._flight.photos())
            photos = map(EnvelopeBuilder().outgoing_photo, files)
            send_and_store(atlas, self._config, photos, len(self._flight), unsent, progress)
            unsent.check()
            return summarise_run(atlas, 0)


def _clear_earlier_demo(folder: Path, atlas_file: Path, flight_folder: Path) -> None:
    if not (folder / DEMO_MARK).exists() and (atlas_file.exists() or flight_folder.exists()):
        raise RipemapError(
            f"{folder}: holds files that the demo did not make; choose another --out"
        )
    with lock_atlas(Address(atlas_file)):
        (folder / DEMO_MARK).touch()
        shutil.rmtree(flight_folder, ignore_errors=True)
        for suffix in ("", "-wal", "-shm"):
            atlas_file.with_name(atlas_file.name + suffix).unlink(missing_ok=True)
