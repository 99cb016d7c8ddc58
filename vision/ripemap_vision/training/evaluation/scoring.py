"""Score a classifier on held-out pictures, and define the report that detectors share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ripemap_vision.preview import preview_of
from ripemap_vision.training.data_sets.examples import Example

SHOWN_PX = 320


class Outcome(NamedTuple):
    """What a model made of one held-out picture, beside the truth."""

    file: str
    label: str
    prediction: str
    mistakes: int
    draw: Callable[[], bytes | None]
    """Makes a small JPEG of the picture, for the report."""


class Report(NamedTuple):
    """A model's scores on the split that `scored_on` names."""

    scored_on: str
    scores: dict[str, dict[str, float]]
    """The `rates` of each class, or of each of a detector's data sets."""
    outcomes: list[Outcome]
    accuracy: float | None = None
    confusion: list[list[int]] | None = None
    """A row for each true class, and a column for each predicted one."""

    def as_json(self) -> dict[str, Any]:
        """Give the report as plain values, without those that do not apply to this model."""
        listed = [dict(zip(Outcome._fields[:3], each, strict=False)) for each in self.outcomes]
        known = {key: value for key, value in self._asdict().items() if value is not None}
        del known["outcomes"]
        return known | {"predictions": listed}


def rates(hits: int, predicted: int, labelled: int) -> dict[str, float]:
    """Give precision, recall and F1, from the counts of right, predicted and true items."""
    return {
        "precision": round(hits / max(predicted, 1), 4),
        "recall": round(hits / max(labelled, 1), 4),
        "f1": round(2 * hits / max(predicted + labelled, 1), 4),
        "labelled": labelled,
    }


def score_classes(
    scored_on: str, classes: list[str], examples: Sequence[Example], scores: ArrayLike
) -> Report:
    """Compare a classifier's `scores`, a row for each example, with the examples' labels."""
    predicted = np.argmax(scores, axis=1)
    numbers = {name: number for number, name in enumerate(classes)}
    confusion = np.zeros((len(classes),) * 2, int)
    np.add.at(confusion, ([numbers[example.label] for example in examples], predicted), 1)
    counts = np.column_stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)])
    return Report(
        scored_on,
        {name: rates(*row) for name, row in zip(classes, counts.tolist(), strict=True)},
        [_outcome(example, classes[n]) for example, n in zip(examples, predicted, strict=True)],
        round(float(confusion.trace() / confusion.sum()), 4),
        confusion.tolist(),
    )


def _outcome(example: Example, prediction: str) -> Outcome:
    wrong = int(prediction != example.label)
    return Outcome(
        example.name,
        example.label,
        prediction,
        wrong,
        lambda: preview_of(example.picture(), SHOWN_PX),
    )
