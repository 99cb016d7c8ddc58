"""Time commands and routes on small, middling and large inputs, with their peak memory."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from sqlalchemy import text

from benchmarks.harness import ripemap, table, time_run
from ripemap_app.runtime.broker import Broker
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.store.address import Address
from tests.support.data_sets import write_classes
from tests.support.made_up import grid_map, made_up_flight
from tests.support.photos import DJI, LON, jpeg, noise, write_flight

Figures = Iterator[tuple[str, float, float | None]]
"""What was timed, its seconds, and its peak in MB."""
# From a small process, since a child's peak starts at its parent's size.
PRINT_PEAK_KB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def time_command(name: str, *arguments: object) -> tuple[str, float, float]:
    """Run a command, and give its name, its seconds and its peak memory in MB."""
    started = time.perf_counter()
    peak_kb = subprocess.check_output([sys.executable, "-Sc", PRINT_PEAK_KB, *ripemap(*arguments)])
    return name, time.perf_counter() - started, int(peak_kb) / 1000


def on_trees(work: Path, rows: int, trees: int) -> Figures:
    """Time what reads a map. The survey covers one corner, so only the map's size varies."""
    trees_file, points, at = work / "map.csv", work / "points.csv", ("--atlas", work / "a.gpkg")
    places = grid_map(rows, trees)
    places[["tree_id", "row", "block", "lon", "lat"]].to_csv(trees_file, index=False)
    places[places.position < 30][["lon", "lat"]][:300].to_csv(points, index=False)
    yield time_command("`add-orchard`", "add-orchard", "orchard", "--orchard", trees_file, *at)
    with open_atlas(Address(at[1]), write=True) as atlas:
        record(atlas, "", made_up_flight(10, 10, 36, 0, rtk=True))
        Deriver(atlas, align=False).finish()
        photo = atlas.value(text("SELECT photo_id FROM photos"))
    for name in ("status", "picklist", "calibrate", "align"):
        yield time_command(f"`{name}`", name, *at)
    yield time_command("`export` to Parquet", "export", work / "out.parquet", *at)
    yield time_command("`match`, 300 points", "match", points, "--orchard", trees_file)
    camera = "--megapixels", 20, "--focal-35mm", 24
    yield time_command("`plan`", "plan", "--orchard", trees_file, *camera)
    yield time_command("`map`", "map", trees_file, "--out", work / "map.gpkg")
    first = places.iloc[0]
    box = ",".join(map(str, np.tile((first.lon, first.lat), 2) + 4e-4 * np.array([-1, -1, 1, 1])))
    routes = {
        "summary, at first": "api/summary",
        "summary": "api/summary",
        "view": f"api/view?bbox={box}",
        "tree": "api/tree?tree_id=2-2",
        "picklist": "api/picklist",
        "photo": f"api/photos/{photo}",
        "page": "",
        "label search": "api/photos?label=hay",
        "trees in a box": f"collections/trees/items?bbox={box}",
        "collections": "collections",
        "a layer": "collections/trees",
        "its schema": "collections/trees/schema",
        "one feature": "collections/trees/items/1",
        "detections": "collections/detections/items",
        "health": "health",
        "metrics": "metrics",
    }
    with subprocess.Popen(
        ripemap("serve", *at, "--port", 0, "--json"), stdout=subprocess.PIPE
    ) as server:
        try:
            with httpx.Client(
                base_url=json.loads(server.stdout.readline())["url"], timeout=600
            ) as client:
                client.get("health")
                for name, route in routes.items():
                    yield (
                        f"API: {name}",
                        client.get(route).raise_for_status().elapsed.total_seconds(),
                        None,
                    )
                row = {"trees": places.tree_id[places.row == first.row].tolist(), "picked": True}
                marked = client.put("api/picked", json=row).raise_for_status()
                yield "API: mark as picked", marked.elapsed.total_seconds(), None
        finally:
            server.terminate()


def on_files(work: Path, count: int) -> Figures:
    """Time the commands that read many small files without Spark."""
    for n in range(count):
        photo = jpeg(noise(n, (160, 120)), xmp=DJI | {"xmp:Rating": 1 + n % 5})
        (work / f"{n}.jpg").write_bytes(photo)
    yield time_command("`inspect`", "inspect", work)
    yield time_command("`detect`", "detect", work)
    yield time_command("`sort-by-rating`", "sort-by-rating", work, work / "sorted")


def on_spark(work: Path, count: int) -> Figures:
    """Time the commands that take many small files through Kafka or Spark."""
    data = write_classes(work / "data", count // 2)
    yield time_command("`label`", "label", data)
    yield time_command("`train classifier`", "train", "classifier", data, "--out", work / "a")
    yield time_command(
        "`train network`", "train", "network", data, "--out", work / "b", "--epochs", 2
    )
    with Broker(work) as broker:
        broker.wait_until_ready()
        kafka, broker.discard_data = ("--bootstrap", broker.kafka.bootstrap), True
        yield time_command("`send`", "send", write_flight(work / "flight", count), *kafka)
        atlas = "--atlas", work / "a.gpkg"
        yield time_command("`stream --drain`", "stream", *atlas, *kafka, "--drain", "--no-align")


def on_rows(work: Path, rows: int, trees: int) -> Figures:
    """Time simulating an orchard, and finding its rows without a map."""
    size = "--rows", rows, "--trees", trees, "--width", 2000
    yield time_command("`simulate`", "simulate", work / "flight", *size)
    with open_atlas(Address(work / "a.gpkg"), write=True) as atlas:
        record(atlas, "", made_up_flight(rows, trees, 36, 0, rtk=True))
        Deriver(atlas, align=False).finish()
    yield time_command("`rows`", "rows", "--atlas", work / "a.gpkg", "--out", work / "rows.gpkg")


def on_pixels(work: Path, width: int) -> Figures:
    """Time the commands that decode photos, on four of this width."""
    size = width, width * 3 // 4
    grain = Image.effect_noise(size, 40).convert("RGB")
    for n in range(4):
        # The lens is such that fruit is 20 px wide.
        lens = {"FocalLengthIn35mmFilm": round(183_000 / width)}
        (work / f"{n}.jpg").write_bytes(jpeg(Image.blend(noise(n, size), grain, 0.3), exif=lens))
    yield time_command("`detect`", "detect", work, "--fruit-px", 22)
    yield time_command("`locate`", "locate", work / "0.jpg", 9, 9)
    run = time_run(work, work / "a.gpkg")
    yield "`run`", run.seconds, 1000 * run.peak_gb


def on_drones(work: Path, drones: int) -> Figures:
    """Time `run` on 400 photos that are shared among so many drones."""
    for n in range(400):
        serial = {"BodySerialNumber": str(n % drones)}
        when = f"10:{n // 60:02}:{n % 60:02}"
        (work / f"{n}.jpg").write_bytes(jpeg(noise(n), lon=LON + n * 5e-5, exif=serial, time=when))
    run = time_run(work, work / "a.gpkg", "--model", "fruit")
    yield "`run`, 400 small photos", run.seconds, 1000 * run.peak_gb


SIZES = (
    ("100; 100,000; a million trees", on_trees, [(10, 10), (200, 500), (1000, 1000)]),
    ("30; 300; 3,000 thumbnails", on_files, [(30,), (300,), (3000,)]),
    ("20; 100; 1,000 thumbnails", on_spark, [(20,), (100,), (1000,)]),
    ("80; 160; 1,600 trees", on_rows, [(4, 20), (4, 40), (16, 100)]),
    ("Four photos of 0.5; 4.8; 48 megapixels", on_pixels, [(800,), (2530,), (8000,)]),
    ("1; 20; 200 drones", on_drones, [(1,), (20,), (200,)]),
)


def measure(work: Path) -> str:
    rows = []
    for title, figures, sizes in SIZES:
        columns = []
        for number, size in enumerate(sizes):
            (folder := work / f"{figures.__name__}{number}").mkdir()
            columns.append(list(figures(folder, *size)))
        rows.append((f"**{title}**", "", "", "", ""))
        for alike in zip(*columns, strict=True):
            cells = [
                f"{s:.1f} s, {mb:,.0f} MB" if mb else f"{1000 * s:,.0f} ms" for _, s, mb in alike
            ]
            rows.append((alike[0][0], *cells, f"{alike[2][1] / alike[1][1]:.1f}"))
    return table(("", "Small", "Middle", "Large", "Large over middle"), rows)
