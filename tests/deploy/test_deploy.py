"""What can be checked of deploy/ without a Docker engine, and the install for a drone."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import kubernetes_validate
import psutil
import pytest
import typer
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ripemap.main import app
from tests.support.commands import finish, free_port, start, wait_for
from tests.support.paths import ROOT
from tests.support.photos import jpeg, noise, write_flight
from tests.support.topics import inbox

DEPLOY = ROOT / "deploy"
MB = 10**6


def check_command(words):
    """Ripemap's own parser must take it."""
    if Path(words[0]).name == "ripemap":
        command = typer.main.get_command(app).commands[words[1]]
        command.make_context(words[1], [word for word in words[2:] if word != "$OPTIONS"])


@pytest.fixture(autouse=True)
def _atlas_from_the_environment(monkeypatch):
    monkeypatch.setenv("RIPEMAP_ATLAS", "a.gpkg")


@pytest.mark.parametrize("file", sorted(DEPLOY.glob("kubernetes/*")), ids=lambda file: file.name)
def test_kubernetes_manifests(file):
    for resource in yaml.safe_load_all(file.read_text()):
        kubernetes_validate.validate(resource, "1.33", strict=True)
        for container in resource["spec"].get("template", {}).get("spec", {}).get("containers", []):
            check_command(container["command"] + container.get("args", []))


def test_ripemap_s_image_is_never_looked_for_on_a_public_registry():
    text = "".join(path.read_text() for path in DEPLOY.rglob("*") if path.is_file())
    images = set(re.findall(r"(?:image:|docker build .* -t) (\S+)", text))
    assert images == {"localhost/ripemap", "postgis/postgis:17-3.5"}


@pytest.mark.fleet
def test_compose_file():
    settings = os.environ | {"POSTGRES_PASSWORD": "p", "GATE_ADDRESS": "127.0.0.1"}
    resolved = subprocess.check_output(
        ["docker-compose", "-f", DEPLOY / "compose.yaml", "config"], env=settings
    )
    services = yaml.safe_load(resolved)["services"]
    assert {"kafka", "spark-master", "spark-worker", "postgis", "dashboard"} <= services.keys()
    for service in services.values():
        check_command(service.get("command", ["postgres"]))


@pytest.mark.fleet
def test_systemd_units(tmp_path):
    units = list(DEPLOY.glob("systemd/*"))
    assert units
    for unit in units:
        text = unit.read_text().replace("/opt/ripemap", sys.prefix)
        (tmp_path / unit.name).write_text(text)
        check_command(shlex.split(re.search("ExecStart=(.*)", text)[1]))
    checked = subprocess.run(
        ["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (checked.returncode, "ripemap" in checked.stderr) == (0, False), checked.stderr


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    copied = {word for line in lines if line.startswith("COPY") for word in line.split()[1:-1]}
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"][
        "targets"
    ]["wheel"]
    assert {package.split("/")[0] for package in wheel["packages"]} <= copied
    assert all((ROOT / name).exists() for name in copied)


def packages_needed_by(lines, extras=()):
    for need in map(Requirement, lines):
        if not need.marker or any(need.marker.evaluate({"extra": e}) for e in ("", *extras)):
            yield canonicalize_name(need.name)
            yield from packages_needed_by(metadata.requires(need.name) or (), need.extras)


@pytest.fixture
def as_on_a_drone(tmp_path):
    """An environment in which only what drone-requirements.txt brings can be imported."""
    lines = (DEPLOY / "drone-requirements.txt").read_text().splitlines()[1:]
    kept = {"ripemap", *packages_needed_by(lines)}
    hidden = [
        module
        for module, packages in metadata.packages_distributions().items()
        if kept.isdisjoint(map(canonicalize_name, packages))
    ]
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nfor name in {hidden}: sys.modules.setdefault(name, None)"
    )
    return {"PYTHONPATH": str(tmp_path)}


def test_a_drone_that_lacks_a_package_says_so_and_does_not_wait(bootstrap, as_on_a_drone, tmp_path):
    command = "send", write_flight(tmp_path / "card", 1), "--watch", "--bootstrap", bootstrap
    command += "--topic", "lacking", "--upload-to", tmp_path / "share"
    errors = finish(start(*command, env=as_on_a_drone), status=1)[1]
    assert errors.startswith("Watching for photos")
    assert "this needs fsspec" in errors.splitlines()[-1]


@pytest.mark.fleet
def test_a_drone_s_install_is_small_and_so_is_its_memory(bootstrap, tmp_path):
    home, card = tmp_path / "drone", tmp_path / "card"
    subprocess.run(
        [DEPLOY / "install-drone.sh", home], env=os.environ | {"PYTHON": sys.executable}, check=True
    )
    size = sum(path.lstat().st_size for path in home.rglob("*") if not path.is_dir())
    card.mkdir()
    for n in range(6):
        (card / f"{n}.jpg").write_bytes(jpeg(noise(n, (5472, 3648))) + bytes(8 * MB))
    options = (
        "--shrink",
        "--mavlink",
        f"udpin:127.0.0.1:{free_port()}",
        "--state",
        tmp_path / "state",
    )
    command = (
        home / "bin/ripemap",
        "send",
        card,
        "--watch",
        "--bootstrap",
        bootstrap,
        "--topic",
        "small-drone",
    )
    drone = psutil.Popen([*command, *options, "--json"], stdout=subprocess.PIPE, env={"PATH": ""})
    try:
        with inbox(bootstrap, "small-drone") as messages:
            wait_for(lambda: len(messages()) == 6 or drone.poll() is not None)
        status = Path(f"/proc/{drone.pid}/status").read_text()
    finally:
        drone.terminate()
    assert json.loads(drone.communicate()[0])["sent"] >= 5
    peak = 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])
    print(f"{size / MB:.0f} MB on disk, {peak / MB:.0f} MB in memory")
    assert max(size, peak) < 150 * MB
