"""The commands that make data sets and train models."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from ripemap.commands import option_groups as groups
from ripemap.commands import options as opt
from ripemap.grouping import CommandsUnderHeadings, add_command
from ripemap.output import ProgressBars, say, say_json, say_table, warn
from ripemap_common.words import counted
from ripemap_schemas.examined import FRUIT_MODEL_NAME

if TYPE_CHECKING:
    from ripemap_app.training.job import TrainingJob
    from ripemap_app.training.reporting import TrainingResult

MOST_PICTURES_LISTED, WIDEST_MATRIX_SHOWN = 30, 30
By = Annotated[
    Literal["folder", "rating"] | None, Option(help="What gives the classes, if both could.")
]
Workers = Annotated[int, Option(min=1, max=256, help="Spark tasks that train together.")]


class Head(StrEnum):
    logistic = "logistic"
    forest = "forest"


@dataclass(frozen=True)
class Outputs:
    heading = "What is written"
    out: Annotated[Path, Option(help="The model file to write.")]
    page: Annotated[
        Path | None, Option("--html", help="The report; by default beside the model.")
    ] = None
    credit: Annotated[str, Option(help="Whose data it is; kept in the model file.")] = ""


@dataclass(frozen=True)
class Split:
    heading = "Holding pictures out for scoring"
    group: Annotated[
        str | None,
        Option(help="A regular expression. Pictures whose paths match alike stay on one side."),
    ] = None
    seed: Annotated[
        int, Option(min=0, max=2**31 - 1, help="The seed of the split and of the training.")
    ] = 0


def sort_by_rating(
    photos: Annotated[Path, Argument(help="A folder of rated pictures, at any depth.")],
    out: Annotated[Path, Argument(help="The folder for cat1 to cat5, and unlabelled.txt.")],
    as_json: opt.Json = False,
) -> None:
    """Copy pictures into a folder for each star rating."""
    from ripemap_app.training.sorting import UNLABELLED, sort_pictures

    counts, unlabelled, unread, left_over = sort_pictures(photos, out, ProgressBars())
    if as_json:
        say_json(counts | {"unlabelled": len(unlabelled)})
    else:
        say(*(f"{out / name}: {counted(count, 'picture')}" for name, count in counts.items()))
        say(f"{out / UNLABELLED}: {counted(len(unlabelled), 'picture')} with no stars")
    if unread:
        warn(f"To train on {counted(len(unread), 'RAW or HEIC file')}, export them as JPEG.")
    if left_over:
        warn(
            f"{counted(len(left_over), 'other file')} in those folders, such as {left_over[0]}, "
            "would be trained on too. If ratings have changed, sort into a new folder."
        )


def classifier(
    *,
    data: Annotated[list[Path], Argument(help="A folder for each class, or rated pictures.")],
    head: Annotated[
        list[Head] | None,
        Option(help="By default logistic. Repeat it to compare; the first is kept."),
    ] = None,
    by: By = None,
    weights: opt.Weights = None,
    outputs: Outputs,
    save_pipeline: Annotated[
        Path | None,
        Option(
            help="Also save the Spark ML PipelineModel, as this new folder.",
            rich_help_panel=Outputs.heading,
        ),
    ] = None,
    split: Split,
    spark: groups.Spark,
    as_json: opt.Json = False,
) -> None:
    """Train a classifier from a few pictures.

    This is transfer learning: only a small head is fitted, to Inception V3's features.
    """
    from ripemap_app.training.classifier import train_classifier

    result = train_classifier(
        _job_of(outputs, split, spark),
        data,
        by=by,
        heads=[each.value for each in dict.fromkeys(head or [Head.logistic])],
        weights=weights,
        pipeline_folder=save_pipeline,
        progress=ProgressBars(),
    )
    _say_result(result, as_json)


def network(
    *,
    data: Annotated[
        list[Path], Argument(help="A folder for each class, an .npz, or a folder of IDX files.")
    ],
    workers: Workers = 1,
    epochs: Annotated[int, Option(min=1, max=10_000, help="Passes over the data.")] = 12,
    own_network: Annotated[
        Path | None, Option("--network", help="Your own .keras model, in place of LeNet-5.")
    ] = None,
    preprocessing: Annotated[
        Literal["photo", "ink"] | None,
        Option(
            help="Resize whole, or cut out a mark such as a digit; by default as the data looks."
        ),
    ] = None,
    learning_rate: Annotated[float, Option(min=1e-7, help="The rate at its peak.")] = 4e-3,
    by: By = None,
    outputs: Outputs,
    split: Split,
    spark: groups.Spark,
    as_json: opt.Json = False,
) -> None:
    """Train a classifying network from scratch, across Spark's executors."""
    from ripemap_app.training.network import train_network

    result = train_network(
        _job_of(outputs, split, spark),
        data,
        by=by,
        own_network=own_network,
        preprocessing=preprocessing,
        epochs=epochs,
        learning_rate=learning_rate,
        workers=workers,
    )
    _say_result(result, as_json)


def detector(
    *,
    data: Annotated[list[Path], Argument(help="YOLO or COCO data sets, or folders of them.")],
    workers: Workers = 1,
    start: Annotated[
        str, Option(help="The weights to start from: fruit, imagenet or a detector's file.")
    ] = FRUIT_MODEL_NAME,
    steps: Annotated[
        int | None, Option(min=1, help="Batches of 32 crops: 2,000, or 24,000 from imagenet.")
    ] = None,
    negatives: Annotated[
        list[Path] | None, Option(help="Photos with no fruit. May be repeated.")
    ] = None,
    counts: opt.Counts = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", help="A class to learn; by default those of fruit. May be repeated."),
    ] = None,
    weights: opt.Weights = None,
    outputs: Outputs,
    split: Split,
    spark: groups.Spark,
    as_json: opt.Json = False,
) -> None:
    """Train a detector on pictures with boxed fruit or other things.

    The work is shared across Spark's executors.
    """
    from ripemap_app.training.detector import train_detector

    result = train_detector(
        _job_of(outputs, split, spark),
        data,
        start=start,
        steps=steps,
        negatives=negatives or (),
        counts=counts,
        classes=classes or (),
        weights=weights,
        workers=workers,
    )
    _say_result(result, as_json)


def _job_of(outputs: Outputs, split: Split, spark: groups.Spark) -> "TrainingJob":
    from ripemap_app.training.job import TrainingJob

    return TrainingJob(
        out=outputs.out,
        page=outputs.page,
        credit=outputs.credit,
        seed=split.seed,
        group=split.group,
        cluster=spark.cluster(),
        verbose=spark.verbose,
    )


def _say_result(result: "TrainingResult", as_json: bool) -> None:
    from ripemap_app.models import what_it_counts

    out, page, model, report, skipped, details = result
    if as_json:
        say_json(
            {
                "model": str(out),
                "version": model.version,
                "report": str(page),
                "labels": model.card.labels,
                **report.as_json(),
                **details,
                "skipped": [{"name": name, "reason": reason} for name, reason in skipped],
            }
        )
        return
    title = "Pictures, mistakes first"
    if len(report.outcomes) > MOST_PICTURES_LISTED:
        title += f", {MOST_PICTURES_LISTED} of {len(report.outcomes):,}"
    pictures = result.picture_table(title, MOST_PICTURES_LISTED)
    for table in (pictures, *result.score_tables(WIDEST_MATRIX_SHOWN)):
        say(table.title)
        say_table(table.header, table.rows)
        say("")
    say(f"{result.headline}. {page} shows the mistakes.")
    if model.card.kind == "detector":
        say(what_it_counts(model, out))
    # A bare `fruit` would name the built-in detector.
    say(f"Use the model with --model {'./' if str(out) == FRUIT_MODEL_NAME else ''}{out}")


app = Typer(
    cls=CommandsUnderHeadings, help="Train a model of your own, for --model.", no_args_is_help=True
)
for command in (classifier, network, detector):
    add_command(app, command)
