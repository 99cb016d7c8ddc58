"""Write self-contained HTML pages from the templates."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader

from ripemap_common.files import replacing


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill in a template, escaping the values so that users' text stays text."""
    pages = Environment(loader=PackageLoader("ripemap_app"), autoescape=True)
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    with replacing(path) as draft:
        pages.get_template(template).stream(**values).dump(str(draft), "utf-8")
