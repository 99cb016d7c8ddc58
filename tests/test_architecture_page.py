"""The architecture page names only files and records that exist."""

import re

from tests.support.paths import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()


def test_each_path_exists():
    paths = re.findall(r"`(\w+)/([\w/.]*)`", PAGE)
    missing = [
        f"{folder}/{rest}"
        for folder, rest in paths
        if not any(
            (package / rest).exists()
            for package in (ROOT / folder, *ROOT.glob(f"{folder}/ripemap*"))
        )
    ]
    assert len(paths) > 40
    assert missing == []


def test_each_record_exists():
    names = set(re.findall(r"`([A-Z][a-z]\w+)`", PAGE))
    source = "".join(path.read_text() for path in ROOT.glob("*/ripemap*/**/*.py"))
    assert len(names) > 5
    assert names - set(re.findall(r"^class (\w+)", source, re.MULTILINE)) == set()
