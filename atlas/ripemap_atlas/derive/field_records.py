"""Record a sheet of counts and readings, and work out the holds and the crops that follow."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from ripemap_atlas import count_checks
from ripemap_atlas.calibration import BlockCrop, block_crops, latest_holds
from ripemap_atlas.count_checks import LeftOut
from ripemap_atlas.records import Sample, Tree
from ripemap_atlas.seasons import Season, day_of, season_of
from ripemap_atlas.store import field_records, maps, surveys, trees
from ripemap_atlas.store.base import Store
from ripemap_schemas.errors import RipemapError

MEASURES = ("counted", "weight_g", "starch", "firmness_kg")
# Past this, and past today, a date is mistyped. It would outrank every later reading.
LATEST_AFTER_A_FLIGHT = timedelta(days=90)


class SheetError(RipemapError):
    """A sheet cannot be recorded. The message does not name its file."""


class Crops(NamedTuple):
    blocks: list[BlockCrop]
    left_out: list[LeftOut]


def record_sheet(
    atlas: Store, orchard: str, survey: str | None, sheet: Sequence[Sample]
) -> list[str]:
    """Store a sheet's samples. Returns what the grower should be told of their dates.

    A sheet that repeats most of an earlier one's counts is a correction, and replaces it whole.
    Otherwise a value replaces only the same measure of the same tree on the same day.
    """
    with atlas.writing():
        atlas.lock(f"orchard {orchard}")
        shown = surveys.surveyed_trees(atlas, orchard, survey)
        stored = field_records.load_samples(atlas, orchard)
        corrected = _sheet_repeated(sheet, stored)
        assumed = None
        if undated := [sample for sample in sheet if sample.day is None]:
            earlier = [sample.day for sample in stored if sample.sheet == corrected and sample.day]
            assumed = (
                max(earlier) if earlier else _likeliest_day(atlas, orchard, survey, shown, undated)
            )
        _check_not_in_future(sheet, _last_seen(shown))
        number = max((sample.sheet for sample in stored), default=0) + 1
        confirmed = {(s.tree_id, s.counted, s.weight_g) for s in stored if s.confirmed}
        new = [
            s._replace(
                day=s.day or assumed,
                sheet=number,
                confirmed=s.confirmed or (s.tree_id, s.counted, s.weight_g) in confirmed,
            )
            for s in sheet
        ]
        kept = _not_replaced([sample for sample in stored if sample.sheet != corrected], new)
        field_records.replace_samples(atlas, orchard, [*kept, *new])
        update_holds(atlas, orchard, shown)
        season = surveys.current_season(atlas, orchard)
    notices = []
    if assumed:
        notices.append(
            f"its undated lines are taken to be of {assumed}. If they are not, fill in the column "
            "date, or add --date."
        )
    if season and survey is None and any(s.day and s.day < season.first_day for s in new):
        notices.append(f"what is dated before the {season} season is kept, but no longer applies.")
    return notices


def _sheet_repeated(sheet: Sequence[Sample], stored: Sequence[Sample]) -> int | None:
    """Find the stored sheet of whose counts this one repeats more than half."""
    counts = {(sample.tree_id, sample.counted) for sample in sheet if sample.counted}
    sizes = Counter(sample.sheet for sample in stored if sample.counted)
    repeats = Counter(s.sheet for s in stored if (s.tree_id, s.counted) in counts)
    return next((n for n, repeated in repeats.most_common(1) if repeated > sizes[n] / 2), None)


def _likeliest_day(
    atlas: Store, orchard: str, survey: str | None, shown: Sequence[Tree], undated: Sequence[Sample]
) -> date | None:
    """Date samples by the latest flight, or by this season's only one that fits their counts."""
    last_seen = _last_seen(shown)
    if not any(sample.counted is not None for sample in undated):
        # Readings that come later are taken to be newer, so that they can lift a hold.
        recorded = [sample.day for sample in field_records.load_samples(atlas, orchard)]
        return max(filter(None, (last_seen, *recorded)), default=None)
    season = surveys.current_season(atlas, orchard)
    if survey is not None or season is None:
        return last_seen
    counts = field_records.tree_counts(atlas, orchard, {sample.tree_id for sample in undated})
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


def _not_replaced(stored: Sequence[Sample], new: Sequence[Sample]) -> list[Sample]:
    given = {(s.tree_id, s.day, m) for s in new for m in MEASURES if getattr(s, m) is not None}
    kept = []
    for sample in stored:
        blanks: dict[str, Any] = {
            m: None for m in MEASURES if (sample.tree_id, sample.day, m) in given
        }
        if any(getattr(sample, m) is not None for m in MEASURES if m not in blanks):
            kept.append(sample._replace(**blanks))
    return kept


def update_holds(atlas: Store, orchard: str, shown: Sequence[Tree] | None = None) -> None:
    """Work out each block's hold from its latest readings, and show the trees anew."""
    samples = field_records.load_samples(atlas, orchard)
    by_id = _by_id(shown or surveys.surveyed_trees(atlas, orchard, None)) if samples else {}
    on_map = [sample for sample in samples if sample.tree_id in by_id]
    holds = latest_holds(on_map, by_id, maps.load_varieties(atlas, orchard))
    field_records.replace_holds(atlas, orchard, holds)
    trees.refresh_orchard(atlas, orchard)


def crops(atlas: Store, orchard: str, survey: str | None, bin_kg: float) -> Crops:
    """Scale a survey, by default the trees as last seen, by the counts of its own season."""
    with atlas.reading():
        shown = surveys.surveyed_trees(atlas, orchard, survey)
        by_id, flown = _by_id(shown), _last_seen(shown)
        season = _season_holding(flown, surveys.current_season(atlas, orchard))
        samples = [
            sample
            for sample in field_records.load_samples(atlas, orchard)
            if sample.tree_id in by_id
            and not (season and sample.day and not season.has(sample.day))
        ]
        counts = field_records.tree_counts(atlas, orchard, {sample.tree_id for sample in samples})
        picks = field_records.pick_days(atlas, orchard)

    def days_away(day: date | None) -> int:
        return abs((day - flown).days) if day and flown else 0

    pairs, unpaired = count_checks.pair_counts(samples, by_id, counts, picks)
    nearest = {p.tree.tree_id: p for p in sorted(pairs, key=lambda pair: -days_away(pair.day))}
    pairs, odd = count_checks.without_odd_counts(list(nearest.values()))
    left_out = [each for each in unpaired if each.tree_id not in nearest] + odd
    weights: dict[str | None, list[float]] = {}
    for block, by_day in _weights_by_block_and_day(samples, by_id).items():
        # Fruit grows, so only the weighing that is nearest to the flight counts.
        usable, odd = count_checks.without_odd_weights(by_day[min(by_day, key=days_away)])
        weights[block] = [sample.weight_g or 0 for sample in usable]
        left_out += odd
    return Crops(block_crops(shown, pairs, weights, bin_kg), left_out)


def _weights_by_block_and_day(
    samples: Sequence[Sample], by_id: Mapping[str, Tree]
) -> dict[str | None, dict[date | None, list[Sample]]]:
    groups: dict[str | None, dict[date | None, list[Sample]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for sample in samples:
        if sample.weight_g is not None:
            groups[by_id[sample.tree_id].block][sample.day].append(sample)
    return groups


def _season_holding(day: date | None, current: Season | None) -> Season | None:
    return season_of(day, 0, current.first_day.month) if day and current else None


def _by_id(shown: Sequence[Tree]) -> dict[str, Tree]:
    return {tree.tree_id: tree for tree in shown}


def _last_seen(shown: Sequence[Tree]) -> date | None:
    return day_of(max((tree.seen_at for tree in shown if tree.seen_at), default=None))
