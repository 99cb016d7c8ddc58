"""What every command does with an `--atlas` that it cannot open."""

import socket

import pytest
import typer
from sqlalchemy import text
from typer.testing import CliRunner

from ripemap.main import app
from ripemap_atlas.store import tables
from ripemap_common.errors import RipemapError
from tests.support.commands import ripemap, table
from tests.support.orchards import grid_trees
from tests.support.photos import jpeg

# What a command needs beside `--atlas`. One that is not listed here is run with nothing else.
ARGUMENTS = {
    "add-orchard": "north --orchard map.csv",
    "backup": "out.gpkg",
    "export": "out.csv",
    "locate": "a.jpg 9 9",
    "remove": "--photo a.jpg --yes",
    "rows": "--out rows.geojson",
    "run": "a.jpg --model fruit",
    "serve": "--port {busy_port}",
    "stream": "--model fruit --drain",
}


def commands_with_an_atlas(command, words=()):
    """Yield the name of each command or subcommand that has the option `--atlas`."""
    if any("--atlas" in parameter.opts for parameter in command.params):
        yield " ".join(words)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands_with_an_atlas(subcommand, (*words, name))


COMMANDS = list(commands_with_an_atlas(typer.main.get_command(app)))


@pytest.fixture
def busy_port():
    """With this, a `serve` that took the atlas would fail, and not run for ever."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def test_a_newer_atlas_is_refused_by_every_command(atlas, tmp_path, monkeypatch, busy_port):
    assert set(COMMANDS) > set(ARGUMENTS)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jpg").write_bytes(jpeg())
    grid_trees(2, 5).to_csv(tmp_path / "map.csv", index=False)
    known_format = atlas.value(text("SELECT format FROM ripemap"))
    before = {name: table(atlas.address, name) for name in tables.metadata.tables}
    atlas.execute(text("UPDATE ripemap SET format = 99"))
    for command in COMMANDS:
        words = f"{command} {ARGUMENTS.get(command, '')}".format(busy_port=busy_port).split()
        result = CliRunner().invoke(app, [*words, "--atlas", atlas.address.text])
        assert isinstance(result.exception, RipemapError), (command, result.output)
        assert "newer Ripemap" in str(result.exception), command
    assert "newer Ripemap" in ripemap("status", "--atlas", atlas.address, status=1)[1]
    atlas.execute(text("UPDATE ripemap SET format = :format"), format=known_format)
    assert {name: table(atlas.address, name) for name in before} == before


def test_a_database_s_password_is_never_shown(postgres):
    for url in (
        postgres.url.replace("ripemap:", "ripemap:hunter2"),
        "postgresql://a:hunter2%zz@[x",
    ):
        assert "hunter2" not in "".join(ripemap("status", "--atlas", url, status=1))
