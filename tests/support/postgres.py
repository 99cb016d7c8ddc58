"""Run a PostgreSQL server with PostGIS, for the tests alone."""

import os
import secrets
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import psycopg

from ripemap_atlas.store.address import Address
from tests.support.commands import free_port, kill_process_tree, wait_for

PROGRAMS = max(
    (
        Path("/usr/lib/postgresql", found.parents[1].name, "bin")
        for found in Path("/usr/share/postgresql").glob("*/extension/postgis.control")
    ),
    default=None,
)
# PostgreSQL will not run as root.
AS_USER = {"user": "nobody"} if os.getuid() == 0 else {}


class Postgres:
    """A server on loopback in a temporary folder. It can be killed and started again."""

    def __enter__(self):
        self._folder, self._port, password = Path(mkdtemp()), free_port(), secrets.token_hex(8)
        self.url = f"postgresql://ripemap:{password}@127.0.0.1:{self._port}/postgres"
        (self._folder / "password").write_text(password)
        if AS_USER:
            shutil.chown(self._folder, AS_USER["user"])
        options = [
            "-D",
            "data",
            "-U",
            "ripemap",
            "-A",
            "md5",
            "--pwfile",
            "password",
            "-NE",
            "UTF8",
        ]
        assert self._run("initdb", *options).wait() == 0
        self.start()
        wait_for(lambda: self._execute("CREATE EXTENSION postgis"), 60)
        return self

    def _run(self, program, *options):
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(
                [PROGRAMS / program, *options], cwd=self._folder, stdout=log, stderr=log, **AS_USER
            )

    def start(self):
        (self._folder / "data/postmaster.pid").unlink(missing_ok=True)
        listen = ["-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        self._process = self._run(
            "postgres", "-D", "data", *listen, "-c", "shared_memory_type=mmap"
        )

    def kill(self):
        kill_process_tree(self._process.pid)
        self._process.wait()

    def _execute(self, sql):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url) as connection:
            return connection.execute(sql)

    def new_address(self):
        """Create an empty schema, and give the address of an atlas in it."""
        schema = f"s{secrets.token_hex(6)}"
        wait_for(lambda: self._execute(f"CREATE SCHEMA {schema}"), 60)
        return Address(f"{self.url}?options=-csearch_path%3D{schema},public")

    def __exit__(self, *_exception):
        self._process.send_signal(3)
        self._process.wait()
        shutil.rmtree(self._folder)
