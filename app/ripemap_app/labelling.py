"""Label any pictures with a classifier, as a Spark batch job."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from ripemap_app.models import model_of_kind
from ripemap_app.pages import write_page
from ripemap_app.progress import SILENT, Progress
from ripemap_app.runtime.cache import cache_folder
from ripemap_app.runtime.spark import spark_session
from ripemap_common.errors import RipemapError
from ripemap_schemas.examined import ExaminedPhoto
from ripemap_streaming.batch_inputs import list_batch_inputs
from ripemap_streaming.batch_job import examine_batch
from ripemap_streaming.examining import ExaminerOptions
from ripemap_streaming.udf import ExamineUdf


def label_pictures(
    places: list[Path],
    model: str,
    on_result: Callable[[str, ExaminedPhoto], None],
    *,
    timeout_s: float,
    page: Path | None = None,
    weights: Path | None = None,
    verbose: bool = False,
    progress: Progress = SILENT,
) -> None:
    """Give `on_result` each picture's name and labels, in order, and write them to `page` too.

    `places` are pictures, folders or index files of URLs. Raises at the end if none was usable.
    """
    if page and not page.parent.is_dir():
        raise RipemapError(f"{page.parent}: no such folder")
    inputs, models = list_batch_inputs(places), [model_of_kind(model, "classifier", weights)]
    spark_log = None if verbose else cache_folder("logs") / "label.log"
    for_page, any_usable = [], False
    with (
        TemporaryDirectory() as scratch,
        spark_session(Path(scratch), spark_log) as spark,
        progress.counting("Labelled", len(inputs)) as report,
    ):
        examine = ExamineUdf(spark, models, ExaminerOptions(needs_pose=False, previews=bool(page)))
        results = zip(inputs, examine_batch(spark, inputs, examine, timeout_s), strict=True)
        for done, (picture, examined) in enumerate(results, 1):
            on_result(picture.name, examined)
            any_usable |= not examined.reason
            if page:
                for_page.append((picture.name, examined))
            report(done)
    if page:
        write_page(page, "labels.html", pictures=for_page)
    if not any_usable:
        raise RipemapError("no picture was usable")
