"""Time the dashboard on a large made-up atlas and one a tenth the size, while photos arrive."""

import json
import subprocess
import time
from collections.abc import Callable
from multiprocessing import Event, Process
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
from sqlalchemy import text

from benchmarks.harness import ripemap, table
from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from tests.support.browser import DRAWN, chromium
from tests.support.made_up import grid_map, made_up_flight

FRUIT_PER_TREE, PHOTOS_PER_S, REQUESTS = 36, 4, 200
STEP_M = 12.0
PAN = """async () => {
  const canvas = document.querySelector('#map canvas'), times = [];
  const press = (keyCode) =>
    canvas.dispatchEvent(new KeyboardEvent('keydown', {keyCode, bubbles: true}));
  for (let n = 0; n < 90; n++) {
    if (n % 15 === 0) press(n % 30 ? 37 : 39);
    times.push(await new Promise(requestAnimationFrame));
  }
  return 1000 * (times.length - 1) / (times.at(-1) - times[0]);
}"""


def build(path: Path, rows: int, trees: int) -> list:
    """Write a made-up atlas. Returns some of its photos, for `keep_writing` to store again."""
    received_photos = list(made_up_flight(rows, trees, FRUIT_PER_TREE, 0, STEP_M, rtk=True))
    with GeoPackage(path, write=True) as atlas:
        save_map(atlas, DEFAULT_ORCHARD, grid_map(rows, trees))
        record(atlas, "", received_photos)
        Deriver(atlas, align=False).finish()
    return received_photos[:300]


def keep_writing(path: Path, received_photos: list, stop: Any) -> None:
    """Store photos again under new ids, as a live stream would, until `stop` is set."""
    with GeoPackage(path, write=True) as atlas:
        deriver = Deriver(atlas, align=False)
        for number in range(10_000):
            again = received_photos[number % len(received_photos)]
            examined = again.examined.model_copy(update={"photo_id": f"live{number}"})
            record(
                atlas, "live", [again.model_copy(update={"offset": number, "examined": examined})]
            )
            deriver.finish()
            if stop.wait(1 / PHOTOS_PER_S):
                return


def percentile_ms(request: Callable[[], httpx.Response]) -> float:
    """Repeat a request, and give the 95th percentile of its times in milliseconds."""
    times = []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        request().raise_for_status()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.percentile(times, 95))


def figures_of(link: str, rows: int, trees: int) -> dict[str, float]:
    """Time a running dashboard's requests, its first drawing of the map, and panning."""
    random, places = np.random.default_rng(0), grid_map(rows, trees)

    def somewhere() -> Any:
        return places.iloc[random.integers(len(places))]

    def box(tree: Any, reach: float) -> str:
        corners = np.tile((tree.lon, tree.lat), 2) + reach * np.array([-1.5, -1, 1.5, 1])
        return ",".join(map(str, corners))

    with httpx.Client(base_url=link, timeout=60) as client:
        client.get("api/summary")
        figures = {
            "80 m viewport, ms": percentile_ms(
                lambda: client.get("api/view", params={"bbox": box(somewhere(), 3.6e-4)})
            ),
            "whole orchard, ms": percentile_ms(
                lambda: client.get("api/view", params={"bbox": box(somewhere(), 0.01)})
            ),
            "one tree, ms": percentile_ms(
                lambda: client.get("api/tree", params={"tree_id": somewhere().tree_id})
            ),
        }
    with chromium() as browser:
        page = browser.new_page()
        # A browser that has just started is slow whatever it shows.
        page.goto(f"{link}docs")
        page.evaluate("document.createElement('canvas').getContext('webgl2').finish()")
        started = time.perf_counter()
        page.goto(link)
        page.wait_for_selector(DRAWN)
        figures["map drawn, ms"] = 1000 * (time.perf_counter() - started)
        figures["panning, frames/s"] = page.evaluate(PAN)
    return figures


def measure(work: Path) -> str:
    results, sizes = [], []
    for rows, trees in ((50, 200), (200, 500)):
        with TemporaryDirectory(dir=work) as scratch:
            path, stop = Path(scratch, "a.gpkg"), Event()
            writer = Process(target=keep_writing, args=(path, build(path, rows, trees), stop))
            with GeoPackage(path) as atlas:
                sizes.append(
                    f"{rows * trees:,} trees, "
                    f"{atlas.value(text('SELECT count(*) FROM detections')):,} detections"
                )
            writer.start()
            with subprocess.Popen(
                ripemap("serve", "--atlas", path, "--port", 0, "--json"), stdout=subprocess.PIPE
            ) as server:
                try:
                    results.append(
                        figures_of(json.loads(server.stdout.readline())["url"], rows, trees)
                    )
                finally:
                    server.terminate()
                    stop.set()
                    writer.join()
    small, large = results
    lines = [(n, f"{small[n]:.0f}", f"{large[n]:.0f}", f"{large[n] / small[n]:.1f}") for n in small]
    return table(("", *sizes, "Ratio"), lines)
