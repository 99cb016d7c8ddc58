"""Record a sheet of counts and readings, and work out the holds that follow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.seasons import current_season, refresh_orchard
from ripemap_atlas.harvest import count_checks
from ripemap_atlas.harvest.calibration import latest_holds
from ripemap_atlas.harvest.picklist import block_name
from ripemap_atlas.harvest.seasons import last_seen_on
from ripemap_atlas.records import Hold, Sample, Tree
from ripemap_atlas.store import field_records, surveys
from ripemap_atlas.store.base import Store
from ripemap_common.errors import RipemapError

MEASURES = ("counted", "weight_g", "starch", "firmness_kg")
# Past this, and past today, a date is mistyped. It would outrank every later reading.
LATEST_AFTER_A_FLIGHT = timedelta(days=90)


class SheetError(RipemapError):
    """A sheet cannot be recorded. The message does not name its file."""


def record_sheet(
    atlas: Store, orchard: str, survey: str | None, sheet: Sequence[Sample]
) -> list[str]:
    """Store a sheet's samples. Returns what the grower should be told of dates and holds.

    A sheet that repeats most of an earlier one is a correction, and replaces the measures of it
    that it has. Otherwise a value replaces only the same measure of the same tree and day.
    """
    with atlas.writing():
        atlas.lock_orchards(orchard)
        shown = surveys.surveyed_trees(atlas, orchard, survey)
        _check_not_in_future(sheet, last_seen_on(shown))
        stored = field_records.load_samples(atlas, orchard)
        corrected = _sheet_corrected(sheet, stored)
        assumed = None
        if undated := [sample for sample in sheet if sample.day is None]:
            earlier = [sample.day for sample in stored if sample.sheet == corrected and sample.day]
            assumed = max(earlier, default=None) or _likeliest_day(
                atlas, orchard, survey, shown, undated, stored
            )
        new = _numbered(sheet, stored, assumed)
        held_before = field_records.holds_in_force(atlas, orchard)
        field_records.replace_samples(
            atlas, orchard, [*_not_replaced(stored, new, corrected), *new]
        )
        update_holds(atlas, orchard, shown)
        notices = list(_date_notices(atlas, orchard, survey, new, assumed))
        return notices + list(_hold_notices(atlas, orchard, shown, new, held_before))


def forget_day(atlas: Store, orchard: str, day: date) -> int:
    """Delete the counts and readings of one day. Returns how many trees had any."""
    with atlas.writing():
        atlas.lock_orchards(orchard)
        stored = field_records.load_samples(atlas, orchard)
        field_records.replace_samples(atlas, orchard, (s for s in stored if s.day != day))
        update_holds(atlas, orchard)
    return len({sample.tree_id for sample in stored if sample.day == day})


def _numbered(
    sheet: Sequence[Sample], stored: Sequence[Sample], assumed: date | None
) -> list[Sample]:
    """Give a sheet its number, its assumed date, and the confirmations that its values had."""
    number = max((sample.sheet for sample in stored), default=0) + 1
    confirmed = {(s.tree_id, s.counted, s.weight_g) for s in stored if s.confirmed}
    return [
        s._replace(
            day=s.day or assumed,
            undated=s.day is None,
            sheet=number,
            confirmed=s.confirmed or (s.tree_id, s.counted, s.weight_g) in confirmed,
        )
        for s in sheet
    ]


def _sheet_corrected(sheet: Sequence[Sample], stored: Sequence[Sample]) -> int | None:
    """Find the stored sheet of which this one repeats more than half.

    Counts do not repeat by chance. Readings do, so they correct only a sheet with a later date.
    """
    if counts := {(sample.tree_id, sample.counted) for sample in sheet if sample.counted}:
        stored = [sample for sample in stored if sample.counted]
        repeated = [s for s in stored if (s.tree_id, s.counted) in counts]
    else:
        days = {(s.tree_id, s.starch, s.firmness_kg): s.day for s in sheet}
        repeated = [
            s
            for s in stored
            if (day := days.get((s.tree_id, s.starch, s.firmness_kg))) and s.day and s.day > day
        ]
    sizes, repeats = (Counter(sample.sheet for sample in each) for each in (stored, repeated))
    return next((n for n, count in repeats.most_common(1) if count > sizes[n] / 2), None)


def _date_notices(
    atlas: Store, orchard: str, survey: str | None, new: Sequence[Sample], assumed: date | None
) -> Iterator[str]:
    if assumed:
        yield (
            f"its undated lines are taken to be of {assumed}. If they are not, fill in the column "
            "date, or add --date."
        )
    season = current_season(atlas, orchard)
    if season and survey is None and any(s.day and s.day < season.first_day for s in new):
        yield f"what is dated before the {season} season is kept, but no longer applies."


def _hold_notices(
    atlas: Store, orchard: str, shown: Sequence[Tree], new: Sequence[Sample], before: Sequence[Hold]
) -> Iterator[str]:
    held = {hold.block for hold in field_records.holds_in_force(atlas, orchard)}
    for hold in before:
        if hold.block not in held:
            yield f"{block_name(hold.block)} is no longer held back."
    block_of = {tree.tree_id: tree.block for tree in shown}
    read_on = {
        block_of[s.tree_id]: s.day
        for s in sorted(new, key=lambda s: s.day or date.min)
        if s.has_reading
    }
    for hold in field_records.latest_readings(atlas, orchard):
        if (day := read_on.get(hold.block)) and hold.day and hold.day > day:
            yield (
                f"{block_name(hold.block)} goes by its later readings, of {hold.day}. If that date "
                f"is wrong, delete them with `ripemap calibrate --forget {hold.day}`."
            )


def _likeliest_day(
    atlas: Store,
    orchard: str,
    survey: str | None,
    shown: Sequence[Tree],
    undated: Sequence[Sample],
    stored: Sequence[Sample],
) -> date | None:
    """Date samples by the latest flight, or by this season's only one that fits their counts."""
    last_seen = last_seen_on(shown)
    if not any(sample.counted is not None for sample in undated):
        # Readings that come later are taken to be newer, so that they can lift a hold.
        recorded = [sample.day for sample in stored]
        return max(filter(None, (last_seen, *recorded)), default=None)
    season = current_season(atlas, orchard)
    if survey is not None or season is None:
        return last_seen
    counts = field_records.drone_counts(atlas, orchard, {sample.tree_id for sample in undated})
    days = {c.survey: c.day for c in counts if c.day and season.has(c.day)}
    ratios = count_checks.ratios_by_survey(undated, (c for c in counts if c.survey in days))
    fitting = {name: ratio for name, ratio in ratios.items() if count_checks.is_plausible(ratio)}
    if count_checks.disagree(list(fitting.values())):
        raise SheetError(
            f"has no dates, and the surveys {', '.join(sorted(fitting))} saw very different crops "
            "on these trees; say when they were counted, in a column called date or with --date"
        )
    return max((days[name] for name in fitting), default=last_seen)


def _check_not_in_future(sheet: Sequence[Sample], last_seen: date | None) -> None:
    tomorrow = date.today() + timedelta(days=1)
    latest = max(tomorrow, last_seen + LATEST_AFTER_A_FLIGHT) if last_seen else tomorrow
    for sample in sheet:
        if sample.day and sample.day > latest:
            raise SheetError(f"tree {sample.tree_id} is dated {sample.day}, which is in the future")


def _not_replaced(
    stored: Sequence[Sample], new: Sequence[Sample], corrected: int | None
) -> list[Sample]:
    """Blank the stored values that a new sheet replaces, and drop samples that have none left."""
    given = {(s.tree_id, s.day, m) for s in new for m in MEASURES if getattr(s, m) is not None}
    measures_given = {measure for _, _, measure in given}
    kept = []
    for sample in stored:
        blanks: dict[str, Any] = {
            m: None
            for m in measures_given
            if sample.sheet == corrected or (sample.tree_id, sample.day, m) in given
        }
        if any(getattr(sample, m) is not None for m in MEASURES if m not in blanks):
            kept.append(sample._replace(**blanks))
    return kept


def update_holds(atlas: Store, orchard: str, shown: Sequence[Tree] | None = None) -> None:
    """Work out each block's hold from its latest readings, and show the trees anew."""
    samples = field_records.load_samples(atlas, orchard)
    shown = shown or (surveys.surveyed_trees(atlas, orchard, None) if samples else [])
    by_id = {tree.tree_id: tree for tree in shown}
    on_map = [sample for sample in samples if sample.tree_id in by_id]
    holds = latest_holds(on_map, by_id, load_varieties(atlas, orchard))
    field_records.replace_holds(atlas, orchard, holds)
    refresh_orchard(atlas, orchard)
