"""A trained model's scores, as tables and as an HTML page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ripemap_app.pages import write_page
from ripemap_vision.model_file import ModelFile
from ripemap_vision.training.evaluation.scoring import Report

MOST_MISTAKES_DRAWN, WIDEST_MATRIX_ON_PAGE = 120, 200


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[Sequence[object]]


class TrainingResult(NamedTuple):
    """A model that has been written to `out`, and how it scored on held-out pictures."""

    out: Path
    page: Path
    model: ModelFile
    report: Report
    skipped: Sequence[tuple[str, str]]
    """The name of each file that could not be used, and the reason."""
    details: Mapping[str, Any]
    """What only some kinds of training give: `heads`, `epochs`, `counts` and `threshold`."""

    @property
    def headline(self) -> str:
        scored = f"{len(self.report.outcomes):,} {self.report.scored_on} pictures"
        if self.report.accuracy is None:
            return f"Scored on {scored}"
        return f"Accuracy {self.report.accuracy:.1%} on {scored}"

    def worst_first(self) -> list:
        """Give the outcome for each scored picture, starting with the most mistakes."""
        return sorted(self.report.outcomes, key=lambda outcome: -outcome.mistakes)

    def picture_table(self, title: str, limit: int | None = None) -> Table:
        """Tabulate the scored pictures, starting with the most mistakes."""
        rows: list = [outcome[:3] for outcome in self.worst_first()[:limit]]
        return Table(title, ("File", "Label", "Prediction"), rows)

    def score_tables(self, widest_matrix: int) -> list[Table]:
        """Tabulate the scores, the confusion matrix unless it is wider than that, and the heads."""
        scores, confusion = self.report.scores, self.report.confusion
        tables = [
            Table(
                "Scores",
                ("Class" if confusion else "Data set", "Precision", "Recall", "F1", "Labelled"),
                [(name, *figures.values()) for name, figures in scores.items()],
            )
        ]
        if confusion and len(scores) <= widest_matrix:
            rows: list = [(name, *row) for name, row in zip(scores, confusion, strict=True)]
            tables.append(Table("Confusion matrix", ("Label \\ prediction", *scores), rows))
        if len(heads := self.details.get("heads", {})) > 1:
            tables.append(
                Table("Heads (the first is kept)", ("Head", "Accuracy"), [*heads.items()])
            )
        return tables


def write_report_page(result: TrainingResult) -> None:
    """Write the scores, and pictures of the mistakes, to the result's page."""
    tables = result.score_tables(WIDEST_MATRIX_ON_PAGE)
    if history := result.details.get("epochs"):
        rows: list = [(n, *(round(v, 4) for v in e.values())) for n, e in enumerate(history, 1)]
        tables.append(Table("Training", ("epoch", *history[0]), rows))
    lists = [result.picture_table("Every scored picture")]
    if result.skipped:
        lists.insert(0, Table("Skipped", ("File", "Reason"), [*result.skipped]))
    mistakes = [outcome for outcome in result.worst_first() if outcome.mistakes]
    write_page(
        result.page,
        "training.html",
        model=result.model,
        headline=result.headline,
        tables=tables,
        mistakes=mistakes[:MOST_MISTAKES_DRAWN],
        mistake_count=len(mistakes),
        lists=lists,
    )
