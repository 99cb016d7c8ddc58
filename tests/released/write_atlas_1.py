"""Write the atlases of format 1 that `tests/atlas/store/test_migration.py` opens.

It runs only in a checkout of the release that wrote that format, commit a33a031:

    PYTHONPATH=. .venv/bin/python THIS_FILE OUT_FOLDER
"""

import json
import lzma
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def fill(atlas, flight):
    """Store a simulated flight, pin it, mark a row as picked, and hold a block back."""
    import httpx

    from ripemap_dashboard.server import serving
    from tests.commands import json_lines, ripemap

    on = ("--atlas", atlas)
    ripemap("run", "photos", "--orchard", "orchard.geojson", *on, cwd=flight)
    photo = sorted(flight.glob("photos/**/*_*.JPG"))[2]
    (seen,) = json_lines("locate", photo, 1000, 700, *on)
    ripemap("align", "--pin", photo, 1000, 700, "--point", seen["lon"], seen["lat"], *on)
    first = json_lines("picklist", *on)[0]
    with serving(atlas) as link:
        mark = {"block": first["block"], "row": first["row"], "picked": True}
        httpx.put(f"{link}api/picked", json=mark).raise_for_status()
    held = json_lines("calibrate", *on)[-1]
    (flight / "starch.csv").write_text(f"tree_id,starch\n{held['tree_id']},2\n")
    ripemap("calibrate", flight / "starch.csv", *on)
    return json_lines("picklist", "--nearly", *on)


def main(out):
    from ripemap_atlas.store.address import Address
    from tests.commands import ripemap
    from tests.postgres import PROGRAMS, Postgres

    with TemporaryDirectory() as folder, Postgres() as server:
        flight, file = Path(folder, "flight"), Path(folder, "a.gpkg")
        size = ("--rows", 3, "--trees", 6, "--width", 2000, "--height", 6, "--drones", 1)
        ripemap("simulate", flight, *size, "--overlap", 0.5, "--seed", 3)
        (flight / "photos/empty.JPG").touch()
        trees = json.loads((flight / "orchard.geojson").read_text())
        for tree in (feature["properties"] for feature in trees["features"]):
            tree["block"] = "B" if tree["tree_id"] in ("02-001", "02-003") else "A"
        (flight / "orchard.geojson").write_text(json.dumps(trees))
        runs = fill(Address(file), flight)
        (out / "atlas_1.gpkg.xz").write_bytes(lzma.compress(file.read_bytes()))
        (out / "atlas_1_picklist.json").write_text(json.dumps(runs, indent=1))

        server._execute("CREATE SCHEMA released")
        fill(Address(f"{server.url}?options=-csearch_path%3Dreleased,public"), flight)
        dump = [PROGRAMS / "pg_dump", "--schema", "released", "--no-owner", "--inserts", server.url]
        (out / "atlas_1.sql.xz").write_bytes(lzma.compress(subprocess.check_output(dump)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
