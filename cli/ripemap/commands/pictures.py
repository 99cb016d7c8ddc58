"""The commands that run a model on any pictures, with no pose and no atlas."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.output import ProgressBars, say, say_json
from ripemap_app.runtime.java import find_java
from ripemap_schemas.examined import FRUIT_KEYS, FRUIT_MODEL_NAME, ExaminedPhoto


def label(
    images: Annotated[
        list[Path], Argument(help="Pictures, folders, or index files of ids and URLs.")
    ],
    model: Annotated[str, Option(help="inception-v3 or a model file.")] = "inception-v3",
    html: Annotated[Path | None, Option(help="Also write a page of pictures and labels.")] = None,
    timeout: Annotated[float, Option(min=0.1, max=3600, help="Seconds allowed for each URL.")] = 20,
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Give any pictures their top five labels.

    It runs as a Spark batch job.
    """
    find_java()
    from ripemap_app.labelling import label_pictures

    label_pictures(
        images,
        model,
        partial(_say_labels, as_json=as_json),
        timeout_s=timeout,
        page=html,
        weights=weights,
        verbose=verbose,
        progress=ProgressBars(),
    )


def _say_labels(name: str, examined: ExaminedPhoto, as_json: bool) -> None:
    labels = [label for prediction in examined.predictions for label in prediction.labels]
    if not as_json:
        listed = ", ".join(f"{each.label} {each.score:.0%}" for each in labels)
        say(f"{name}: {examined.reason or listed or 'blank'}")
    elif examined.reason:
        say_json({"name": name, "error": examined.reason})
    else:
        say_json({"name": name, "labels": [label.model_dump() for label in labels]})


def detect(
    images: Annotated[list[Path], Argument(help="Pictures, or folders of them.")],
    fruit_px: Annotated[
        float | None,
        Option(min=1, max=10_000, help="The expected width of a fruit in pixels; by default 28."),
    ] = None,
    model: Annotated[str, Option(help="fruit or a model file.")] = FRUIT_MODEL_NAME,
    as_json: opt.Json = False,
) -> None:
    """Find the fruit in any pictures, with ripeness from 0 to 1."""
    from ripemap_app.detecting import detect_pictures

    for name, found in detect_pictures(images, model, fruit_px):
        if isinstance(found, str):
            say_json({"name": name, "error": found}) if as_json else say(f"{name}: {found}")
        elif as_json:
            fruit = [dict(zip(FRUIT_KEYS, row, strict=True)) for row in found.round(3).tolist()]
            say_json({"name": name, "fruit": fruit})
        else:
            ripeness = f", mean ripeness {found[:, 4].mean():.2f}" if len(found) else ""
            say(f"{name}: {len(found):,} fruit{ripeness}")
