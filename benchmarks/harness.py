"""What the benchmarks share: photos to time with, timing `ripemap run`, peers and tables."""

import json
import os
import platform
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from ripemap_common.cores import core_count
from ripemap_common.files import find_pictures

DATA = Path(__file__).parents[2] / "shared" / "data"
BRIGHTON = DATA / "flights" / "brighton_beach"
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", Path(__file__).parents[1] / ".venv-peers/bin/python")
_CPU = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
_DOT_PRODUCTS = "with" if re.search("vnni|asimddp", _CPU) else "without"
MACHINE = f"{core_count()} {platform.machine()} cores {_DOT_PRODUCTS} int8 dot-product instructions"


class Run(NamedTuple):
    """The rate, time and peak memory of one `ripemap run`, and when it first stored a photo."""

    photos_per_s: float
    """From the first batch's commit to the last photo's answer, so without start-up."""
    seconds: float
    peak_gb: float
    first_s: float


def distinct_copies(originals: Sequence[Path], count: int, folder: Path) -> Path:
    """Fill a folder with copies of photos, each with an id of its own.

    Bytes after a JPEG's end change its id, and leave the work of decoding it the same.
    """
    folder.mkdir()
    for number, original in enumerate(islice(cycle(originals), count)):
        (folder / f"{number:05}.jpg").write_bytes(original.read_bytes() + str(number).encode())
    return folder


def ripemap(*arguments: object) -> list[str]:
    """Give the command line that runs Ripemap with these arguments."""
    return [sys.executable, "-m", "ripemap", *map(str, arguments)]


def json_of(*arguments: object) -> list[dict]:
    """Run a command with `--json`, and parse each line that it prints."""
    printed = subprocess.check_output(ripemap(*arguments, "--json"))
    return [json.loads(line) for line in printed.splitlines()]


def time_run(photos: Path, atlas: Path, *options: object, pinned: bool = False) -> Run:
    """Time `ripemap run` by watching its atlas. `pinned` keeps all its processes on one core."""
    started = time.perf_counter()
    process = psutil.Popen(
        ["taskset", "-c", "0"] * pinned + ripemap("run", photos, "--atlas", atlas, *options),
        stdout=subprocess.DEVNULL,
    )
    total, aligns = len(find_pictures([photos])), "--no-align" not in options
    first, first_at, done_at, peak, next_memory_check = 0, 0.0, None, 0, 0.0
    while process.poll() is None:
        time.sleep(0.1)
        (stored, waiting, unsettled), now = _progress(atlas), time.perf_counter()
        if stored and not first:
            first, first_at = stored, now
        if stored == total and not waiting and not (aligns and unsettled):
            done_at = done_at or now
        if now > next_memory_check:
            peak, next_memory_check = max(peak, resident_bytes(process)), now + 0.5
    if process.returncode:
        raise SystemExit("ripemap run failed")
    ended = time.perf_counter()
    return Run(
        (total - first) / max((done_at or ended) - first_at, 1e-9),
        ended - started,
        peak / 1e9,
        first_at - started,
    )


def _progress(atlas: Path) -> tuple[int, int, int]:
    """Count the photos received, those still to be georeferenced, and the unaligned flights."""
    sql = """SELECT count(*), (SELECT count(*) FROM pending),
        (SELECT count(changed_at) FROM flights) FROM ledger"""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{atlas}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchone()
    return 0, 0, 0


def resident_bytes(root: psutil.Process) -> int:
    """Sum the resident memory of a process and all its descendants."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total


def simulated(folder: Path, *options: object) -> Path:
    """Write a simulated flight to a folder."""
    subprocess.run(ripemap("simulate", folder, *options), check=True, capture_output=True)
    return folder


def peer_figure(module: str, *arguments: object, apart: bool = False) -> Any:
    """Run a script of peers/, and read the JSON that it prints last.

    With `apart`, it runs in the peers' own Python environment.
    """
    script = Path(__file__).parent / "peers" / f"{module}.py"
    command = [PEERS_PYTHON if apart else sys.executable, script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay rows out as a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
