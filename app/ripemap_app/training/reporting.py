"""A trained model's scores, in the terminal and on a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ripemap.output import say, say_json, say_table
from ripemap_app.models import what_it_counts
from ripemap_app.pages import write_page
from ripemap_schemas.examined import FRUIT_MODEL_NAME
from ripemap_vision.model_file import ModelFile
from ripemap_vision.training.evaluation.scoring import Outcome, Report

MISTAKES_DRAWN, FILES_SAID, WIDEST_MATRIX_SAID = 120, 30, 30
Skipped = Sequence[tuple[str, str]]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[Sequence[object]]


def _headline(report: Report) -> str:
    scored = f"{len(report.outcomes):,} {report.scored_on} pictures"
    if report.accuracy is None:
        return f"Scored on {scored}"
    return f"Accuracy {report.accuracy:.1%} on {scored}"


def _tables(report: Report, more: Mapping[str, Any], widest_matrix: int) -> list[Table]:
    names = list(report.scores)
    tables = [
        Table(
            "Scores",
            ("Class" if report.confusion else "Data set", "Precision", "Recall", "F1", "Labelled"),
            [(name, *scores.values()) for name, scores in report.scores.items()],
        )
    ]
    if report.confusion and len(names) <= widest_matrix:
        rows: list = [(name, *row) for name, row in zip(names, report.confusion, strict=True)]
        tables.append(Table("Confusion matrix", ("Label \\ prediction", *names), rows))
    if len(heads := more.get("heads", {})) > 1:
        tables.append(Table("Heads (the first is kept)", ("Head", "Accuracy"), [*heads.items()]))
    return tables


def _worst_first(report: Report) -> list[Outcome]:
    return sorted(report.outcomes, key=lambda outcome: -outcome.mistakes)


def say_report(
    out: Path,
    page: Path,
    model: ModelFile,
    report: Report,
    skipped: Skipped,
    more: Mapping[str, Any],
    as_json: bool,
) -> None:
    if as_json:
        left_out = [{"name": name, "reason": reason} for name, reason in skipped]
        files = {"model": str(out), "version": model.version, "report": str(page)}
        say_json(
            {**files, "labels": model.card.labels, **report.as_json(), **more, "skipped": left_out}
        )
        return
    listed: list = [outcome[:3] for outcome in _worst_first(report)[:FILES_SAID]]
    of_all = f", {len(listed)} of {len(report.outcomes):,}" * (len(listed) < len(report.outcomes))
    files_table = Table(
        f"Pictures, mistakes first{of_all}", ("File", "Label", "Prediction"), listed
    )
    for table in (files_table, *_tables(report, more, WIDEST_MATRIX_SAID)):
        say(table.title)
        say_table(table.header, table.rows)
        say("")
    say(f"{_headline(report)}. {page} shows the mistakes.")
    if model.card.kind == "detector":
        say(what_it_counts(model, out))
    say(f"Use the model with --model {'./' * (str(out) == FRUIT_MODEL_NAME)}{out}")


def write_report_page(
    path: Path, model: ModelFile, report: Report, skipped: Skipped, more: Mapping[str, Any]
) -> None:
    outcomes, tables = _worst_first(report), _tables(report, more, 200)
    if history := more.get("epochs"):
        rows: list = [(n, *(round(v, 4) for v in e.values())) for n, e in enumerate(history, 1)]
        tables.append(Table("Training", ("epoch", *history[0]), rows))
    lists = [
        Table("Every scored picture", ("File", "Label", "Prediction"), [o[:3] for o in outcomes])
    ]
    if skipped:
        lists.insert(0, Table("Skipped", ("File", "Reason"), [*skipped]))
    mistakes = [outcome for outcome in outcomes if outcome.mistakes]
    write_page(
        path,
        "training.html",
        model=model,
        headline=_headline(report),
        tables=tables,
        mistakes=mistakes[:MISTAKES_DRAWN],
        mistake_count=len(mistakes),
        lists=lists,
    )
