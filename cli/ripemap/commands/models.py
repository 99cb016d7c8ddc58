"""The command that shows a model file, and lets its owner say what it counts."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ripemap.commands import options as opt
from ripemap.output import say, say_json


def model(
    file: Annotated[Path, Argument(help="A model file that `ripemap train` wrote.")],
    counts: opt.Counts = None,
    as_json: opt.Json = False,
) -> None:
    """Show what a model file is.

    With --counts, first write into it what it counts.
    """
    from ripemap_app.models import what_it_counts
    from ripemap_app.training.counts import save_counts
    from ripemap_vision.model_file import read_model

    if counts is not None:
        save_counts(file, counts)
    found = read_model(file)
    card = found.card
    if as_json:
        say_json({**card.model_dump(), "version": found.version})
    else:
        say(
            f"{card.name}: a {card.kind}, version {found.version}.",
            what_it_counts(found, file)
            if card.kind == "detector"
            else f"Its classes are {', '.join(card.labels)}.",
        )
