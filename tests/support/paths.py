"""Where the repository is, and the files that earlier releases wrote."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"
