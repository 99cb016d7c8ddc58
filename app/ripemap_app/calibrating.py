"""Calibrate the photos' fruit counts by counts made in the field, and estimate the crop."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from ripemap_atlas.derive import field_records
from ripemap_atlas.derive.crops import Crops, estimate_crops
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.harvest.calibration import suggest_trees
from ripemap_atlas.harvest.sample_sheet import read_samples
from ripemap_atlas.records import Tree
from ripemap_atlas.store import surveys
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError

log = logging.getLogger(__name__)


class Calibration:
    """The field counts of one orchard, set against one survey or the latest view of each tree."""

    def __init__(self, atlas: Store, orchard_name: str | None, survey: str | None) -> None:
        self._atlas, self._survey = atlas, survey
        self._orchard = surveys.choose_orchard(atlas, orchard_name)
        self._trees = surveys.surveyed_trees(atlas, self._orchard, survey)

    def trees_to_count(self, per_block: int) -> list[Tree]:
        """Suggest a sample of trees to count in the field."""
        if not (trees := suggest_trees(self._trees, per_block)):
            raise RipemapError("no tree has a sure fruit count yet; `ripemap status` says why")
        return trees

    def record_sheet(
        self, sheet: Path, day: date | None, confirmed: Sequence[str], bin_kg: float
    ) -> Crops:
        """Store a filled-in sheet, and estimate each block's crop.

        `day` is for lines without a date. `confirmed` names the trees whose odd counts are right.
        """
        samples = read_samples(sheet, [tree.tree_id for tree in self._trees], day, confirmed)
        try:
            notices = field_records.record_sheet(self._atlas, self._orchard, self._survey, samples)
        except field_records.SheetError as error:
            raise RipemapError(f"{sheet}: {error}") from error
        for notice in notices:
            log.warning("%s: %s", sheet, notice)
        return estimate_crops(self._atlas, self._orchard, self._survey, bin_kg)

    def forget_day(self, day: date) -> int:
        """Delete one day's counts and readings, and say of how many trees they were."""
        if not (count := field_records.forget_day(self._atlas, self._orchard, day)):
            raise RipemapError(f"{self._atlas.address}: has no counts or readings of {day}")
        return count


@contextmanager
def open_calibration(
    address: Address, orchard_name: str | None = None, survey: str | None = None
) -> Iterator[Calibration]:
    with open_atlas(address) as atlas:
        yield Calibration(atlas, orchard_name, survey)
