"""What every `train` command does around its training: checks first, the model file last."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from pyspark.sql import SparkSession

from ripemap.output import warn
from ripemap_app.runtime.cache import cache_folder
from ripemap_app.runtime.java import find_java
from ripemap_app.runtime.spark import Cluster, spark_session
from ripemap_app.training.reporting import say_report, write_report_page
from ripemap_common.cores import core_count
from ripemap_common.errors import RipemapError
from ripemap_vision.model_file import INCEPTION, ModelFile, read_card, read_model, write_model
from ripemap_vision.training.evaluation.scoring import Report

SKIPS_SAID = 20


@dataclass
class Job:
    out: Path
    page: Path | None
    seed: int
    credit: str
    cluster: Cluster
    verbose: bool
    as_json: bool
    skipped: list[tuple[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        find_java()
        if self.out.stem == INCEPTION:
            raise RipemapError(f"{self.out}: that is a built-in model's name; choose another")
        self.page = self.page or self.beside(".html")
        if self.out.exists():
            try:
                read_card(self.out)
            except RipemapError as error:
                raise RipemapError(
                    f"{self.out}: exists, and is not a model to replace; --out names the model file"
                ) from error
        if self.page.is_dir() or self.page.resolve() == self.out.resolve():
            raise RipemapError(f"{self.page}: --html needs a file of its own")
        for path in (self.out, self.page):
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()

    def beside(self, suffix: str) -> Path:
        return self.out.with_name(self.out.name.removesuffix(".ripemap") + suffix)

    @property
    def card_fields(self) -> dict[str, Any]:
        return {"name": self.out.stem, "credit": self.credit}

    def skip(self, name: str, reason: str) -> None:
        self.skipped.append((name, reason))
        if len(self.skipped) <= SKIPS_SAID:
            warn(f"Skipped {name}: {reason}")
        elif len(self.skipped) == SKIPS_SAID + 1:
            warn("More are skipped; the report lists them all.")

    @contextmanager
    def spark(
        self, settings: Mapping[str, str], tasks: int = 1
    ) -> Iterator[tuple[SparkSession, Path]]:
        """A session, and a scratch folder."""
        master = self.cluster.master or f"local[{max(tasks, core_count())}]"
        cluster = Cluster(master, {**settings, **self.cluster.settings})
        log = None if self.verbose else cache_folder("logs") / "train-spark.log"
        with (
            TemporaryDirectory(dir=self.out.absolute().parent, prefix=".") as scratch,
            spark_session(Path(scratch), log, cluster=cluster) as spark,
        ):
            yield spark, Path(scratch)

    def finish(self, model: ModelFile, report: Report, **more: Any) -> None:
        card = model.card.model_copy(update={"accuracy": report.accuracy, "scores": report.scores})
        write_model(self.out, model._replace(card=card))
        model = read_model(self.out)
        assert self.page
        write_report_page(self.page, model, report, self.skipped, more)
        say_report(self.out, self.page, model, report, self.skipped, more, self.as_json)
