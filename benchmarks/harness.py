"""Photos to time with, and a stopwatch on the real `ripemap run`."""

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
    photos_per_s: float
    """From the first batch's commit to the last photo's answer, so without start-up."""
    seconds: float
    peak_gb: float
    first_s: float


def distinct_copies(originals: Sequence[Path], count: int, folder: Path) -> Path:
    """Bytes after a JPEG's end give it a new id, and leave the work of decoding it the same."""
    folder.mkdir()
    for number, original in enumerate(islice(cycle(originals), count)):
        (folder / f"{number:05}.jpg").write_bytes(original.read_bytes() + str(number).encode())
    return folder


def ripemap(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "ripemap", *map(str, arguments)]


def json_of(*arguments: object) -> list[dict]:
    printed = subprocess.check_output(ripemap(*arguments, "--json"))
    return [json.loads(line) for line in printed.splitlines()]


def time_run(photos: Path, atlas: Path, *options: object, pinned: bool = False) -> Run:
    started = time.perf_counter()
    process = psutil.Popen(
        ["taskset", "-c", "0"] * pinned + ripemap("run", photos, "--atlas", atlas, *options),
        stdout=subprocess.DEVNULL,
    )
    total, aligns = len(find_pictures([photos])), "--no-align" not in options
    first, first_at, done_at, peak, next_weighing = 0, 0.0, None, 0, 0.0
    while process.poll() is None:
        time.sleep(0.1)
        (stored, georeferencing_failures, unsettled), now = _progress(atlas), time.perf_counter()
        if stored and not first:
            first, first_at = stored, now
        if stored == total and not georeferencing_failures and not (aligns and unsettled):
            done_at = done_at or now
        if now > next_weighing:
            peak, next_weighing = max(peak, resident_bytes(process)), now + 0.5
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
    sql = """SELECT count(*), (SELECT count(*) FROM pending),
        (SELECT count(changed_at) FROM flights) FROM ledger"""
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{atlas}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchone()
    return 0, 0, 0


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total


def simulated(folder: Path, *options: object) -> Path:
    subprocess.run(ripemap("simulate", folder, *options), check=True, capture_output=True)
    return folder


def peer_figure(module: str, *arguments: object, apart: bool = False) -> Any:
    """Run a peer, `apart` in the peers' own Python, and read the JSON that it prints last."""
    script = Path(__file__).parent / "peers" / f"{module}.py"
    command = [PEERS_PYTHON if apart else sys.executable, script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
