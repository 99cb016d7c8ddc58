"""Commands that make data sets and train models."""

import os
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from ripemap.commands import options as opt
from ripemap.commands.model import Counts
from ripemap.output import counted, progress_bars, say, say_json, warn
from ripemap_common.errors import RipemapError
from ripemap_schemas.examined import FRUIT_MODEL_NAME

if TYPE_CHECKING:
    from ripemap_streaming.transfer_learning import HeadName

app = typer.Typer(help="Train a model that --model takes.", no_args_is_help=True)
IMAGENET = "imagenet"
FURTHER_STEPS, STEPS_FROM_IMAGENET = 2000, 24_000


class Head(StrEnum):
    logistic = "logistic"
    forest = "forest"


Out = Annotated[Path, Option(help="The model file to write.")]
Page = Annotated[Path | None, Option("--html", help="The report; by default beside the model.")]
By = Annotated[
    Literal["folder", "rating"] | None, Option(help="What gives the classes, if both could.")
]
Group = Annotated[
    str | None,
    Option(help="A regular expression. Pictures whose paths match alike stay on one side."),
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="For the split and the training.")]
Credit = Annotated[str, Option(help="Whose data it is; kept in the model file.")]
Workers = Annotated[int, Option(min=1, max=256, help="Spark tasks that train together.")]


def sort_by_rating(
    photos: Annotated[Path, Argument(help="A folder of rated pictures, at any depth.")],
    out: Annotated[Path, Argument(help="Gets cat1 to cat5, and unlabelled.txt.")],
    as_json: opt.Json = False,
) -> None:
    """Copy pictures into a folder for each star rating."""
    from ripemap_app.training.sorting import UNLABELLED, pictures_to_sort, sort_pictures
    from ripemap_common.files import UNREAD_SUFFIXES

    pictures = pictures_to_sort(photos, out)
    with progress_bars() as bars:
        counts, unlabelled, left_over = sort_pictures(
            bars.track(pictures, description="Sorted"), out
        )
    if as_json:
        say_json(counts | {"unlabelled": len(unlabelled)})
    else:
        say(*(f"{out / name}: {counted(count, 'picture')}" for name, count in counts.items()))
        say(f"{out / UNLABELLED}: {counted(len(unlabelled), 'picture')} with no stars")
    if unread := [path for path in pictures if path.suffix.lower() in UNREAD_SUFFIXES]:
        warn(f"To train on {counted(len(unread), 'RAW or HEIC file')}, export them as JPEG.")
    if left_over:
        warn(
            f"{counted(len(left_over), 'other file')} in those folders, such as {left_over[0]}, "
            "would be trained on too. If ratings have changed, sort into a new folder."
        )


@app.command()
def classifier(
    data: Annotated[list[Path], Argument(help="A folder for each class, or rated pictures.")],
    out: Out,
    head: Annotated[
        list[Head] | None,
        Option(help="By default logistic. Repeat it to compare; the first is kept."),
    ] = None,
    by: By = None,
    group: Group = None,
    seed: Seed = 0,
    page: Page = None,
    save_pipeline: Annotated[
        Path | None, Option(help="Also save the Spark ML PipelineModel, as this new folder.")
    ] = None,
    credit: Credit = "",
    weights: opt.Weights = None,
    master: opt.Master = None,
    conf: opt.Conf = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Train a classifier on Inception V3's features. It needs few pictures."""
    from ripemap_app.models import INCEPTION, model_of_kind
    from ripemap_app.training.job import Job
    from ripemap_app.training.transfer import train_classifier
    from ripemap_vision.training.data_sets.class_data import load_classes

    if save_pipeline and save_pipeline.exists():
        raise RipemapError(f"{save_pipeline}: exists already; --save-pipeline names a new folder")
    job = Job(out, page, seed, credit, opt.cluster_of(master, conf), verbose, as_json)
    classes = load_classes(data, by, _pattern(group), seed, job.skip)
    if not isinstance(classes.training[0].source, Path):
        raise RipemapError(f"{data[0]}: holds arrays, which are for `ripemap train network`")
    if weights:
        os.environ["RIPEMAP_WEIGHTS"] = str(weights)
    heads: list[HeadName] = [each.value for each in dict.fromkeys(head or [Head.logistic])]
    train_classifier(
        job, classes, model_of_kind(INCEPTION, "classifier", weights), heads, save_pipeline
    )


@app.command()
def network(
    data: Annotated[
        list[Path], Argument(help="A folder for each class, an .npz, or a folder of IDX files.")
    ],
    out: Out,
    workers: Workers = 1,
    epochs: Annotated[int, Option(min=1, max=10_000)] = 12,
    own_network: Annotated[
        Path | None, Option("--network", help="Your own .keras model, in place of LeNet-5.")
    ] = None,
    preprocessing: Annotated[
        Literal["photo", "ink"] | None,
        Option(
            help="Resize whole, or cut out a mark such as a digit; by default as the data looks."
        ),
    ] = None,
    learning_rate: Annotated[float, Option(min=1e-7, help="At its peak.")] = 4e-3,
    by: By = None,
    group: Group = None,
    seed: Seed = 0,
    page: Page = None,
    credit: Credit = "",
    master: opt.Master = None,
    conf: opt.Conf = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Train a classifying network from scratch, across Spark's executors."""
    from ripemap_app.runtime.native_logs import native_output_to
    from ripemap_app.training.job import Job
    from ripemap_vision.training.data_sets.class_data import load_classes

    if own_network and (own_network.suffix != ".keras" or not own_network.is_file()):
        raise RipemapError(f"{own_network}: not a .keras file; make one with model.save()")
    job = Job(out, page, seed, credit, opt.cluster_of(master, conf), verbose, as_json)
    classes = load_classes(data, by, _pattern(group), seed, job.skip)
    with native_output_to(None if verbose else "train.log"):
        from ripemap_app.training.networks import train_network
        from ripemap_vision.training.recipes.classifier import NetworkRecipe

        own_network = own_network and own_network.absolute()
        recipe = NetworkRecipe.of(classes, preprocessing, own_network, epochs, learning_rate, seed)
        train_network(job, classes, recipe, workers)


@app.command()
def detector(
    data: Annotated[list[Path], Argument(help="YOLO or COCO data sets, or folders of them.")],
    out: Out,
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
    counts: Counts = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", help="A class to learn; by default those of fruit. May be repeated."),
    ] = None,
    group: Group = None,
    seed: Seed = 0,
    page: Page = None,
    credit: Credit = "",
    weights: opt.Weights = None,
    master: opt.Master = None,
    conf: opt.Conf = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Train a detector on pictures with boxed fruit or other things, across Spark's executors."""
    from ripemap_app.models import model_of_kind
    from ripemap_app.runtime.native_logs import native_output_to
    from ripemap_app.training.counts import choose, counts_of, describe
    from ripemap_app.training.job import Job
    from ripemap_vision import pretrained
    from ripemap_vision.model_file import read_model
    from ripemap_vision.training.data_sets.box_data import load_ground, split_boxes
    from ripemap_vision.training.data_sets.box_listing import classes_in, list_boxes

    job = Job(out, page, seed, credit, opt.cluster_of(master, conf), verbose, as_json)
    listing = list_boxes(data, job.skip)
    names = classes_in(listing)
    choice = choose(names, None if counts is None else counts_of(counts), classes or ())
    boxes = split_boxes(listing, choice.classes, _pattern(group), seed, job.skip)
    warn(describe(choice, names))
    ground = load_ground(negatives, job.skip) if negatives else []
    if start == IMAGENET:
        origin, arrays = pretrained.fetch(pretrained.MOBILENET, weights), None
    else:
        origin = model_of_kind(start, "detector")
        arrays = read_model(origin).weights
    steps = steps or (FURTHER_STEPS if arrays else STEPS_FROM_IMAGENET)
    with native_output_to(None if verbose else "train.log"):
        from ripemap_app.training.networks import train_detector
        from ripemap_vision.training.recipes.detector import DetectorRecipe

        recipe = DetectorRecipe(arrays or origin.absolute(), steps, seed)
        train_detector(job, boxes, ground, origin, recipe, choice.counts, workers)


def _pattern(group: str | None) -> re.Pattern | None:
    try:
        return re.compile(group) if group else None
    except re.error as error:
        raise RipemapError(f"--group {group}: not a regular expression ({error})") from error
