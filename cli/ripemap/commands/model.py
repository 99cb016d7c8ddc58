"""The command that shows a model file, and lets its owner say what it counts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.output import say, say_json
from ripemap_common.errors import RipemapError

Counts = Annotated[
    str | None,
    Option(help="What the detector counts, such as fruit or blossom. Only fruit goes on trees."),
]


def model(
    file: Annotated[Path, Argument(help="A model file that `ripemap train` wrote.")],
    counts: Counts = None,
    as_json: opt.Json = False,
) -> None:
    """Show what a model file is or, with --counts, write into it what it counts."""
    from ripemap_app.models import what_it_counts
    from ripemap_app.training.counts import counts_of
    from ripemap_vision.model_file import read_model, write_model

    found = read_model(file)
    if counts is not None:
        if found.card.kind != "detector":
            raise RipemapError(f"{file}: is a classifier, and only a detector counts")
        if found.is_built_in_detector:
            raise RipemapError(f"{file}: is the built-in detector, which counts fruit")
        counts = counts_of(counts)
        card = found.card.model_copy(update={"counts": counts, "labels": [counts]})
        write_model(file.resolve(), found._replace(card=card))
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
