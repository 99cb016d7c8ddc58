"""Run Ripemap beside its peers, and write the tables of docs/performance.md."""

import argparse
import re
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import MACHINE
from ripemap_app.models import model_files

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
SECTIONS = (
    "labels",
    "fruit",
    "survey",
    "latency",
    "transfer",
    "digits",
    "width",
    "scaling",
    "store",
    "dashboard",
    "soak",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"by default all: {', '.join(SECTIONS)}")
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args()
    model_files((), None)
    for name in options.sections or SECTIONS:
        with TemporaryDirectory() as work:
            text = f"{import_module(f'benchmarks.{name}').measure(Path(work))}\n\nOn {MACHINE}."
        print(f"{name}\n{text}\n", flush=True)
        place = re.compile(rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)")
        before, after = place.split(options.page.read_text())
        options.page.write_text(f"{before}{text}\n{after}")


if __name__ == "__main__":
    main()
