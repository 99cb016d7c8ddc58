"""Write a simulated flight to a folder."""

from pathlib import Path
from typing import NamedTuple

from ripemap_app.progress import SILENT, Progress
from ripemap_simulator.flight import MAP_FILE, Flight
from ripemap_simulator.scenario import Scenario
from ripemap_vision.training.data_sets.yolo import read_textures


class WrittenFlight(NamedTuple):
    photo_count: int
    map_file: Path


def simulate_flight(scenario: Scenario, out: Path, progress: Progress = SILENT) -> WrittenFlight:
    """Draw the scenario's photos into a new folder, beside its map and the truth."""
    flight = Flight(scenario, out, read_textures(scenario.textures) if scenario.textures else ())
    drawn = 0
    with progress.counting("Drawn", len(flight)) as report:
        for drawn, _ in enumerate(flight.photos(), 1):
            report(drawn)
    return WrittenFlight(drawn, out / MAP_FILE)
