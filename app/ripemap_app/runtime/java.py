"""Find a Java that can run Kafka and Spark."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from ripemap_common.errors import RipemapError

OLDEST_JAVA = 17


@cache
def find_java() -> str:
    """Find the Java that Spark will pick: JAVA_HOME's if that is set, else the first on PATH.

    Raises, with how to install one, if it is missing or too old.
    """
    if sys.platform == "win32":
        raise RipemapError(
            "Kafka and Spark need Linux or macOS. On Windows, run `wsl --install` and use Ripemap "
            "inside WSL2; see docs/getting-started.md"
        )
    install = (
        "brew install openjdk@21"
        if sys.platform == "darwin"
        else "sudo apt install default-jre-headless"
    )
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    said = _version_text(java) if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    if java and version and int(version[1]) >= OLDEST_JAVA:
        return java
    found = f"Java {version[1]}" if version else "none"
    where = f" in JAVA_HOME ({home})" if home else ""
    raise RipemapError(
        f"Ripemap needs Java {OLDEST_JAVA} or later, and found {found}{where}: {install}"
    )


def shares_classes() -> bool:
    """Say whether Java has the archive of its own classes, without which it makes no other."""
    return "sharing" in _version_text(find_java())


@cache
def _version_text(java: str) -> str:
    return subprocess.run([java, "-version"], capture_output=True, text=True).stderr
