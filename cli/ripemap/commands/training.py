"""Commands that train models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ripemap.commands import options as opt
from ripemap.output import progress_bars, say, say_json, say_table, warn
from ripemap_schemas.errors import BadPhotoError, RipemapError

app = typer.Typer(help="Train a model that --model takes.", no_args_is_help=True)
SHIPPED_STEPS = 24_000


@app.command()
def detector(
    data: Annotated[list[Path], typer.Argument(help="YOLO data sets, or folders of them.")],
    out: Annotated[Path, Option(help="The model file to write.")],
    negatives: Annotated[
        list[Path] | None, Option(help="Photos with no fruit. May be repeated.")
    ] = None,
    steps: Annotated[int, Option(min=2, help="Batches of 32 crops to train on.")] = SHIPPED_STEPS,
    seed: Annotated[int, Option(min=0)] = 0,
    credit: Annotated[str, Option(help="Whose data it is; kept in the model file.")] = "",
    weights: opt.Weights = None,
    verbose: opt.Verbose = False,
    as_json: opt.Json = False,
) -> None:
    """Train a fruit detector on pictures with boxed fruit."""
    from ripemap.quiet import native_output_to
    from ripemap_schemas.files import PICTURE_SUFFIXES, find_pictures, read_picture_file
    from ripemap_schemas.yolo import find_data_sets
    from ripemap_vision import pretrained
    from ripemap_vision.model_file import ModelCard, write_model
    from ripemap_vision.picture import Picture
    from ripemap_vision.training.boxes import load_data_set

    if out.is_dir():
        raise RipemapError(f"{out}: is a folder; --out names the model file")
    out.parent.mkdir(parents=True, exist_ok=True)
    sets = [load_data_set(found, _skip) for folder in data for found in find_data_sets(folder)]
    ground = []
    for path in find_pictures(negatives, PICTURE_SUFFIXES) if negatives else []:
        try:
            ground.append(Picture(read_picture_file(path)).scaled(1))
        except BadPhotoError as error:
            _skip(f"{path}: {error}")
    backbone = pretrained.fetch(pretrained.MOBILENET, weights)
    card = ModelCard(kind="detector", name=out.stem, labels=["fruit"], credit=credit)
    with native_output_to(None if verbose else "train.log"), progress_bars() as bars:
        from ripemap_vision.training.train_detector import train_detector

        bar = bars.add_task("Training", total=steps)
        model = train_detector(
            sets, ground, backbone, card, steps, seed, lambda _: bars.advance(bar)
        )
    write_model(out, model)
    if as_json:
        say_json(model.card.model_dump(include={"threshold", "scores"}))
        return
    say(f"Wrote {out}. Use it with --model {out}")
    if scores := model.card.scores:
        say_table(
            ("Validation set", "Precision", "Recall", "F1"),
            ((n, *s.values()) for n, s in scores.items()),
        )


def _skip(reason: str) -> None:
    warn(f"Skipped {reason}")
