"""Commands that run a model on any pictures, with no pose and no atlas."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from ripemap.commands import options as opt
from ripemap.output import progress_bars, say, say_json
from ripemap_common.errors import RipemapError
from ripemap_common.files import PICTURE_SUFFIXES, find_pictures, name_of
from ripemap_schemas.examined import FRUIT_KEYS, FRUIT_MODEL_NAME, ExaminedPhoto


def label(
    images: Annotated[
        list[Path], typer.Argument(help="Pictures, folders, or index files of ids and URLs.")
    ],
    model: Annotated[str, typer.Option(help="inception-v3 or a model file.")] = "inception-v3",
    html: Annotated[
        Path | None, typer.Option(help="Also write a page of pictures and labels.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=3600, help="Seconds allowed for each URL.")
    ] = 20,
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Give each picture its top five labels, as a Spark batch job."""
    from ripemap_app.runtime.java import find_java

    find_java()
    from ripemap_app.models import model_of_kind
    from ripemap_app.pages import write_page
    from ripemap_app.runtime.cache import cache_folder
    from ripemap_app.runtime.spark import spark_session
    from ripemap_streaming.batch_inputs import list_batch_inputs
    from ripemap_streaming.batch_job import examine_batch
    from ripemap_streaming.examining import ExaminerOptions
    from ripemap_streaming.udf import ExamineUdf

    if html and not html.parent.is_dir():
        raise RipemapError(f"{html.parent}: no such folder")
    sources, paths = list_batch_inputs(images), [model_of_kind(model, "classifier", weights)]
    log = None if verbose else cache_folder("logs") / "label.log"
    shown, usable = [], False
    with (
        TemporaryDirectory() as scratch,
        spark_session(Path(scratch), log) as spark,
        progress_bars() as bars,
    ):
        examine = ExamineUdf(spark, paths, ExaminerOptions(needs_pose=False, previews=bool(html)))
        results = zip(sources, examine_batch(spark, sources, examine, timeout), strict=True)
        for source, examined in bars.track(results, len(sources), description="Labelled"):
            _say_labels(source.name, examined, as_json)
            usable |= not examined.reason
            if html:
                shown.append((source.name, examined))
    if html:
        write_page(html, "labels.html", pictures=shown)
    if not usable:
        raise RipemapError("no picture was usable")


def _say_labels(name: str, examined: ExaminedPhoto, as_json: bool) -> None:
    labels = [label for prediction in examined.predictions for label in prediction.labels]
    if not as_json:
        say(
            f"{name}: "
            f"{examined.reason or ', '.join(f'{x.label} {x.score:.0%}' for x in labels) or 'blank'}"
        )
    elif examined.reason:
        say_json({"name": name, "error": examined.reason})
    else:
        say_json({"name": name, "labels": [label.model_dump() for label in labels]})


def detect(
    images: Annotated[list[Path], typer.Argument(help="Pictures, or folders of them.")],
    fruit_px: Annotated[
        float | None,
        typer.Option(min=1, max=10_000, help="The expected width of a fruit; by default 28."),
    ] = None,
    model: Annotated[str, typer.Option(help="fruit or a model file.")] = FRUIT_MODEL_NAME,
    as_json: opt.Json = False,
) -> None:
    """Find the fruit in any pictures, each with its ripeness from 0 to 1."""
    from ripemap_app.detecting import detect_files
    from ripemap_app.models import model_of_kind

    paths, usable = find_pictures(images, PICTURE_SUFFIXES), False
    for path, found in zip(
        paths, detect_files(paths, model_of_kind(model, "detector"), fruit_px), strict=True
    ):
        name = name_of(path)
        if isinstance(found, str):
            say_json({"name": name, "error": found}) if as_json else say(f"{name}: {found}")
            continue
        usable = True
        if as_json:
            fruit = [dict(zip(FRUIT_KEYS, row, strict=True)) for row in found.round(3).tolist()]
            say_json({"name": name, "fruit": fruit})
        else:
            say(
                f"{name}: {len(found):,} fruit"
                + (f", mean ripeness {found[:, 4].mean():.2f}" if len(found) else "")
            )
    if not usable:
        raise RipemapError("no picture was usable")
