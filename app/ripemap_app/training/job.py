"""Check a training run's paths, start Spark for it, and write its model and report."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from pyspark.sql import SparkSession

from ripemap_app.runtime.cache import cache_folder
from ripemap_app.runtime.java import find_java
from ripemap_app.runtime.native_logs import native_output_to
from ripemap_app.runtime.spark import Cluster, spark_session
from ripemap_app.training.reporting import TrainingResult, write_report_page
from ripemap_common.cores import core_count
from ripemap_common.errors import RipemapError
from ripemap_vision.model_file import INCEPTION, ModelFile, read_card, read_model, write_model
from ripemap_vision.training.evaluation.scoring import Report

log = logging.getLogger(__name__)
MOST_SKIPS_LOGGED = 20


@dataclass
class TrainingJob:
    """One training run. Making it checks that its files can be written, before any long work."""

    out: Path
    """The model file to write."""
    page: Path | None = None
    """The HTML report; None puts it beside the model."""
    seed: int = 0
    group: str | None = None
    """A regular expression. Pictures whose paths match alike stay on one side of the split."""
    credit: str = ""
    cluster: Cluster = field(default_factory=Cluster)
    verbose: bool = False
    skipped: list[tuple[str, str]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        find_java()
        if self.out.stem == INCEPTION:
            raise RipemapError(f"{self.out}: that is a built-in model's name; choose another")
        if self.out.exists():
            try:
                read_card(self.out)
            except RipemapError as error:
                raise RipemapError(
                    f"{self.out}: exists, and is not a model to replace; --out names the model file"
                ) from error
        page = self._page_path
        if page.is_dir() or page.resolve() == self.out.resolve():
            raise RipemapError(f"{page}: --html needs a file of its own")
        for path in (self.out, page):
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()

    @property
    def _page_path(self) -> Path:
        return self.page or self.beside(".html")

    def beside(self, suffix: str) -> Path:
        """Give the path that has the model's name and this suffix."""
        return self.out.with_name(self.out.name.removesuffix(".ripemap") + suffix)

    @property
    def card_fields(self) -> dict[str, Any]:
        """The fields of the model's card that do not depend on its kind."""
        return {"name": self.out.stem, "credit": self.credit}

    @property
    def group_pattern(self) -> re.Pattern | None:
        try:
            return re.compile(self.group) if self.group else None
        except re.error as error:
            raise RipemapError(
                f"--group {self.group}: not a regular expression ({error})"
            ) from error

    def skip(self, name: str, reason: str) -> None:
        """Note a file that cannot be used, for the report."""
        self.skipped.append((name, reason))
        if len(self.skipped) <= MOST_SKIPS_LOGGED:
            log.warning("Skipped %s: %s", name, reason)
        elif len(self.skipped) == MOST_SKIPS_LOGGED + 1:
            log.warning("More are skipped; the report lists them all.")

    def quiet_tensorflow(self) -> AbstractContextManager[None]:
        """Send TensorFlow's own messages to a log, unless verbose. Import it within the block."""
        return native_output_to(None if self.verbose else "train.log")

    @contextmanager
    def spark(
        self, settings: Mapping[str, str], tasks: int = 1
    ) -> Iterator[tuple[SparkSession, Path]]:
        """Start Spark with room for `tasks` at once, and give the session and a scratch folder."""
        master = self.cluster.master or f"local[{max(tasks, core_count())}]"
        cluster = Cluster(master, {**settings, **self.cluster.settings})
        spark_log = None if self.verbose else cache_folder("logs") / "train-spark.log"
        with (
            TemporaryDirectory(dir=self.out.absolute().parent, prefix=".") as scratch,
            spark_session(Path(scratch), spark_log, cluster=cluster) as spark,
        ):
            yield spark, Path(scratch)

    def finish(self, model: ModelFile, report: Report, **details: Any) -> TrainingResult:
        """Write the model, with its scores on its card, and the report's page."""
        card = model.card.model_copy(update={"accuracy": report.accuracy, "scores": report.scores})
        write_model(self.out, model._replace(card=card))
        result = TrainingResult(
            self.out, self._page_path, read_model(self.out), report, self.skipped, details
        )
        write_report_page(result)
        return result
