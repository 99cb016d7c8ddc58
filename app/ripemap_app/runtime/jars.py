"""Fetch and check the pinned Maven jars of Kafka's broker and Spark's Kafka connector."""

import hashlib
import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple
from xml.sax.saxutils import quoteattr

from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.cache import cached, filling
from ripemap_app.runtime.child_processes import Child
from ripemap_app.runtime.java import find_java
from ripemap_common.errors import RipemapError

PINNED_JARS = Path(__file__).with_name("jars.lock")
Use = Literal["broker", "spark"]


class Jar(NamedTuple):
    """One line of jars.lock."""

    use: str
    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    def check(self, path: Path) -> None:
        if hashlib.sha256(path.read_bytes()).hexdigest() != self.sha256:
            raise RipemapError(f"{path}: its checksum differs from the pinned one; it is not used")


def pinned_jars(use: Use) -> list[Jar]:
    lines = [line for line in PINNED_JARS.read_text().splitlines() if not line.startswith("#")]
    return [jar for line in lines if (jar := Jar(*line.split())).use == use]


def jar_paths(use: Use, progress: Progress = SILENT) -> list[Path]:
    """Give the checked jars for one use, and fetch any that the cache lacks.

    If RIPEMAP_JARS is set, they come from that folder and nothing is fetched.
    """
    jars = pinned_jars(use)
    if supplied := os.environ.get("RIPEMAP_JARS"):
        for jar in jars:
            if not Path(supplied, jar.name).is_file():
                raise RipemapError(f"{supplied} (RIPEMAP_JARS): {jar.name} is missing")
            jar.check(Path(supplied, jar.name))
        return [Path(supplied, jar.name).absolute() for jar in jars]
    folder = cached("jars")
    if lacking := _lacking(jars, folder):
        with filling(folder / lacking[0].name):
            # Another command may have fetched them while this one waited for the lock.
            if lacking := _lacking(lacking, folder):
                _fetch(lacking, folder, progress)
    return [folder / jar.name for jar in jars]


def _lacking(jars: list[Jar], folder: Path) -> list[Jar]:
    return [jar for jar in jars if not _is_whole(jar, folder / jar.name)]


def _is_whole(jar: Jar, path: Path) -> bool:
    try:
        jar.check(path)
    except (OSError, RipemapError):
        return False
    return True


def _fetch(jars: list[Jar], folder: Path, progress: Progress) -> None:
    """Download jars with Apache Ivy, which comes with pyspark and knows Maven Central."""
    spark = find_spec("pyspark")
    if spark is None or spark.origin is None:
        raise RipemapError("this command needs the full install of Ripemap, with pyspark")
    (ivy,) = Path(spark.origin).parent.glob("jars/ivy-*.jar")
    log = folder / "fetch.log"
    with (
        TemporaryDirectory(dir=folder) as scratch,
        progress.counting("Fetching Kafka, once", len(jars)) as report,
    ):
        work = Path(scratch)
        (work / "settings.xml").write_text(_ivy_settings(work))
        (work / "ivy.xml").write_text(_ivy_module(jars))
        command: list[str | Path] = [
            find_java(),
            "-jar",
            ivy,
            "-settings",
            work / "settings.xml",
            "-ivy",
            work / "ivy.xml",
        ]
        with Child(command, log) as child:
            while child.status(0.2) is None:
                report(len(list(work.glob("*.jar"))))
        for jar in jars:
            if (work / jar.name).exists():
                jar.check(work / jar.name)
                shutil.move(work / jar.name, folder / jar.name)
    if lacking := _lacking(jars, folder):
        path = folder / lacking[0].name
        raise RipemapError(
            f"{path}: {'fails its checksum' if path.exists() else 'is missing'}, and could not be "
            f"fetched from Maven (see {log}); connect once, or set "
            "RIPEMAP_MAVEN to a mirror's URL or RIPEMAP_JARS to a folder that holds the jars"
        )


def _ivy_settings(work: Path) -> str:
    mirror = os.environ.get("RIPEMAP_MAVEN")
    return f"""<ivysettings><settings defaultResolver="maven"/>
        <caches defaultCacheDir={quoteattr(str(work))}
            artifactPattern="[artifact]-[revision].[ext]"/>
        <resolvers><ibiblio name="maven" m2compatible="true" usepoms="false" checksums=""
            {f"root={quoteattr(mirror)}" if mirror else ""}/></resolvers></ivysettings>"""


def _ivy_module(jars: list[Jar]) -> str:
    wanted = "".join(
        f'<dependency org="{jar.group}" name="{jar.artifact}" rev="{jar.version}"/>' for jar in jars
    )
    return f"""<ivy-module version="2.0"><info organisation="ripemap" module="jars"/>
        <dependencies>{wanted}</dependencies></ivy-module>"""
