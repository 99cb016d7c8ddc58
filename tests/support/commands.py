"""Run `ripemap` as a user does, and see what it leaves."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import shapely
from sqlalchemy import text

from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import NoAtlasError
from ripemap_atlas.store.layers import geometry_of

MARK = "RIPEMAP_TEST_MARK"


def start(*arguments, mark="", **options):
    """Start a command. `mark` goes into its environment, for `marked_processes` to find."""
    return subprocess.Popen(
        [sys.executable, "-m", "ripemap", *(getattr(a, "text", None) or str(a) for a in arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, MARK: str(mark), **options.pop("env", {})},
        **options,
    )


def finish(process, status=0):
    """Wait for a command, check its exit status, and give its output and its errors."""
    try:
        out, errors = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return out, errors


def ripemap(*arguments, status=0, **options):
    """Run a command to its end, check its exit status, and give its output and its errors."""
    return finish(start(*arguments, **options), status)


def json_lines(*arguments, **options):
    """Run a command with `--json`, and parse each line that it prints."""
    return [json.loads(line) for line in ripemap(*arguments, "--json", **options)[0].splitlines()]


def marked_processes(mark):
    """Name the processes that a command with this mark has left running."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == str(mark):
                found.append(process.name())
    return found


def wait_for(condition, seconds=180):
    """Wait until a function returns something true, and fail if that takes too long."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def table(atlas, name, without=("fid",)):
    """Read a table's rows in a fixed order, alike from either store.

    It gives no rows while the atlas does not exist, so a test that compares two tables should also
    check that they hold something.
    """
    try:
        with open_atlas(atlas if isinstance(atlas, Address) else Address(atlas)) as store:
            found = store.rows(text(f"SELECT * FROM {name}"))
    except NoAtlasError:
        return []
    rows = [row._asdict() for row in found]
    if rows and "geom" in rows[0]:
        for row, shape in zip(rows, shapely.to_wkb(geometry_of(found)), strict=True):
            row["geom"] = shape
    return sorted(({k: v for k, v in row.items() if k not in without} for row in rows), key=repr)


def answers(atlas):
    """Read the four layers that hold the answers, to compare one atlas with another."""
    return {name: table(atlas, name) for name in ("photos", "detections", "trees", "cells")}


@contextmanager
def watching(*arguments, **options):
    """Run `send --watch` until the block ends, and then kill it."""
    process = start("send", "--watch", *arguments, **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def ripemap_without_writing(folder, *arguments):
    """Run a command with the folder read-only, even as root."""
    as_plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    try:
        command = [*as_plain_user, sys.executable, "-m", "ripemap", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)
    finally:
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)


def free_port():
    """Give a port on loopback that nothing listens on at this moment."""
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


def kill_process_tree(pid):
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()
