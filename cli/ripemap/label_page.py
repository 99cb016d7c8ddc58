"""One self-contained page of pictures and their labels."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ripemap_schemas.evidence import Evidence


def write_label_page(path: Path, pictures: Sequence[tuple[str, Evidence]]) -> None:
    pages = Environment(loader=PackageLoader("ripemap"), autoescape=True)
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    pages.get_template("labels.html").stream(pictures=pictures).dump(str(path), "utf-8")
