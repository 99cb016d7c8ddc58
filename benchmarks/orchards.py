"""Score counts, statuses and intervals in each simulated world, beside another Ripemap if given."""

import argparse
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.worlds import WORLDS
from ripemap_common.cores import core_count
from ripemap_simulator.flight import Flight
from tests.support import derive_folder
from tests.support.count_scores import scores

COLUMNS = {
    "r2_red": ("R², red", "{:.2f}"),
    "r2_all": ("R², all", "{:.2f}"),
    "total": ("Total", "{:+.0%}"),
    "status": ("Right status", "{:.0%}"),
    "swapped": ("Swapped", "{:.1%}"),
    "right_tree": ("Right tree", "{:.0%}"),
    "sure_but_wrong": ("Sure but wrong", "{:.1%}"),
    "fallen_on_tree": ("Fallen on a tree", "{:.0%}"),
    "count_held": ("Count held", "{:.0%}"),
    "share_held": ("Share held", "{:.0%}"),
}


def fly_and_score(pythons: dict[str, str], world: str, seed: int) -> list[dict]:
    """Render one world, and score the atlas that each Python's Ripemap makes of it."""
    lines = []
    with TemporaryDirectory() as scratch:
        flight = Path(scratch, "flight")
        list(Flight(WORLDS[world](seed), flight).photos())
        for version, python in pythons.items():
            atlas = Path(scratch, f"{version}.gpkg")
            printed = subprocess.check_output(
                [python, "-P", derive_folder.__file__, flight, atlas], text=True
            )
            cpu_s = float(printed)
            line = {"version": version, "world": world, "seed": seed, "cpu_s": cpu_s}
            lines.append(line | scores(flight, atlas))
    return lines


def table(lines: pd.DataFrame) -> str:
    """Give each world's mean over the seeds, as a Markdown table."""
    means = lines.groupby("world", sort=False)[list(COLUMNS)].mean()
    rows = [["World", *(title for title, _ in COLUMNS.values())], ["---"] * (len(COLUMNS) + 1)]
    for world, own in means.iterrows():
        cells = (
            "" if pd.isna(value) else COLUMNS[name][1].format(value) for name, value in own.items()
        )
        rows.append([f"`{world}`", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", help=f"by default all: {', '.join(WORLDS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[901, 902])
    parser.add_argument("--beside", metavar="PYTHON", help="the Python of another installation")
    parser.add_argument("--csv", type=Path, help="also write each flight's scores to this file")
    options = parser.parse_args()
    pythons = {"this": sys.executable} | ({"other": options.beside} if options.beside else {})
    worlds, seeds = zip(*product(options.worlds or WORLDS, options.seeds), strict=True)
    with ProcessPoolExecutor(core_count()) as processes:
        scored = processes.map(partial(fly_and_score, pythons), worlds, seeds)
        lines = pd.DataFrame([line for own in scored for line in own])
    if options.csv:
        lines.to_csv(options.csv, index=False)
    for version, own in lines.groupby("version", sort=False):
        print(f"{version.title()} Ripemap (simulated), at {own.cpu_s.mean():.3f} CPU s a photo:")
        print(table(own), end="\n\n")


if __name__ == "__main__":
    main()
