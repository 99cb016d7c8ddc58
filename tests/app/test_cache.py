"""The cache when a file in it is damaged, and when it is read-only."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ripemap_app import models
from ripemap_app.runtime.class_archive import class_archive
from ripemap_app.runtime.jars import jar_paths
from ripemap_app.runtime.java import find_java, shares_classes
from ripemap_common.errors import RipemapError
from ripemap_vision import pretrained
from ripemap_vision.model_file import FRUIT_MODEL, INCEPTION, read_model
from tests.support.commands import finish
from tests.support.needs import needs
from tests.support.photos import jpeg

# Root ignores a file's permissions, unless it gives up that power.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache as `ripemap fetch` leaves it, of links to the files of the real one."""
    files = *jar_paths("broker"), *jar_paths("spark"), *models.model_files([INCEPTION], None)
    for file in {*files, models.float_inception(None)}:
        (folder := tmp_path / "cache" / file.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / file.name).symlink_to(file)
    monkeypatch.setenv("RIPEMAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def damage(path):
    """Put a copy with one byte changed in its place. The file that a link leads to stays whole."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink()
    path.write_bytes(content)


def test_a_damaged_jar_is_refused_until_it_can_be_fetched_again(cache, tmp_path, monkeypatch):
    (mirror := tmp_path / "mirror").mkdir()
    monkeypatch.setenv("RIPEMAP_MAVEN", mirror.as_uri())
    jar = next(path for path in jar_paths("spark") if path.name.startswith("commons-pool2"))
    whole = jar.read_bytes()
    damage(jar)
    with pytest.raises(RipemapError, match=f"{jar.name}: fails its checksum"):
        jar_paths("spark")
    (place := mirror / "org/apache/commons/commons-pool2" / jar.stem.split("-")[-1]).mkdir(
        parents=True
    )
    (place / jar.name).write_bytes(whole)
    assert jar in jar_paths("spark")
    assert jar.read_bytes() == whole


@pytest.mark.fleet
def test_a_damaged_model_is_made_again(cache):
    (path,) = models.model_files([INCEPTION], None)
    labels = read_model(path).card.labels
    damage(path)
    assert read_model(*models.model_files([INCEPTION], None)).card.labels == labels


def test_no_damage_to_a_model_s_structure_passes_or_ends_in_a_traceback(tmp_path):
    whole, version = FRUIT_MODEL.read_bytes(), read_model(FRUIT_MODEL).version
    for place in (*range(0, 60, 2), *range(len(whole) - 200, len(whole))):
        (tmp_path / "m").write_bytes(whole[:place] + b"\x0c" + whole[place + 1 :])
        try:
            assert read_model(tmp_path / "m").version == version
        except RipemapError as error:
            assert "not a Ripemap model" in str(error)


def test_damaged_float_weights_are_made_again(cache):
    damage(path := models.float_inception(None))
    assert not pretrained.INCEPTION.is_at(path)
    assert pretrained.INCEPTION.is_at(models.float_inception(None))


def test_the_hub_client_s_own_damaged_copy_is_fetched_again(tmp_path, monkeypatch):
    def download(*_, force_download, **__):
        (tmp_path / "copy").write_bytes(b"whole" if force_download else b"damaged")
        return tmp_path / "copy"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    file = pretrained.INCEPTION._replace(sha256=hashlib.sha256(b"whole").hexdigest())
    assert pretrained.fetch(file, None).read_bytes() == b"whole"
    with pytest.raises(RipemapError, match="fails its checksum"):
        pretrained.fetch(pretrained.INCEPTION, None)


def test_a_damaged_class_archive_is_made_again(tmp_path, monkeypatch):
    def run_java():
        with class_archive() as options:
            subprocess.run(f"{find_java()} {options} -version", shell=True, check=True)
        return "used" if "SharedArchiveFile" in options else "made"

    needs(shares_classes(), "a Java that shares classes")
    monkeypatch.setenv("RIPEMAP_CACHE", str(tmp_path))
    assert [run_java(), run_java()] == ["made", "used"]
    damage(*tmp_path.glob("classes/*.jsa"))
    assert [run_java(), run_java()] == ["made", "used"]


def read_only_run(cache, *arguments, status=0):
    needs(not AS_A_USER or shutil.which("setpriv"), "setpriv")
    folders = cache, *cache.iterdir()
    for folder in folders:
        folder.chmod(0o555)
    try:
        command = *AS_A_USER, sys.executable, "-m", "ripemap", *arguments
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return finish(subprocess.Popen(command, text=True, cwd=cache.parent, **pipes), status)
    finally:
        for folder in folders:
            folder.chmod(0o755)


@pytest.mark.fleet
def test_a_complete_cache_works_read_only(cache, tmp_path):
    before = sorted(cache.rglob("*"))
    (tmp_path / "a.jpg").write_bytes(jpeg())
    read_only_run(cache, "fetch")
    assert "a.jpg" in read_only_run(cache, "label", "a.jpg")[0]
    assert sorted(cache.rglob("*")) == before
    assert Path(os.environ["RIPEMAP_STATE"], "logs/label.log").exists()


def test_a_damaged_file_in_a_read_only_cache_is_named(cache):
    damage(path := next(cache.glob("models/*.ripemap")))
    _, errors = read_only_run(cache, "fetch", status=1)
    assert f"{path}: is damaged, and the cache is read-only" in errors
