"""Run `ripemap` as a user does, and see what it leaves."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil

MARK = "RIPEMAP_TEST_MARK"


def start(*arguments, mark="", **options):
    return subprocess.Popen(
        [sys.executable, "-m", "ripemap", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, MARK: str(mark), **options.pop("env", {})},
        **options,
    )


def finish(process, status=0):
    try:
        out, errors = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return out, errors


def ripemap(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def json_lines(*arguments, **options):
    return [json.loads(line) for line in ripemap(*arguments, "--json", **options)[0].splitlines()]


def marked_processes(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == str(mark):
                found.append(process.name())
    return found


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def table(atlas, name, without=("fid",)):
    """Its rows in a fixed order; none while the atlas is still being made."""
    if not atlas.exists():
        return []
    with closing(sqlite3.connect(atlas, timeout=30)) as db:
        db.row_factory = sqlite3.Row
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall():
            return []
        rows = db.execute(f"SELECT * FROM {name}").fetchall()
    return sorted(
        ({k: v for k, v in dict(row).items() if k not in without} for row in rows), key=repr
    )


def answers(atlas):
    return {name: table(atlas, name) for name in ("photos", "detections", "trees", "cells")}
