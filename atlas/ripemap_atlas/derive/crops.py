"""Estimate each block's crop from a survey and the season's counts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from ripemap_atlas.derive.seasons import current_season
from ripemap_atlas.harvest import count_checks
from ripemap_atlas.harvest.calibration import BlockCrop, block_crops
from ripemap_atlas.harvest.count_checks import LeftOut
from ripemap_atlas.harvest.seasons import Season, last_seen_on, season_of
from ripemap_atlas.records import Sample, Tree
from ripemap_atlas.store import field_records, surveys
from ripemap_atlas.store.base import Store


class Crops(NamedTuple):
    """Each block's crop, and the counts and weights that were not used."""

    blocks: list[BlockCrop]
    left_out: list[LeftOut]


def estimate_crops(atlas: Store, orchard: str, survey: str | None, bin_kg: float) -> Crops:
    """Scale a survey, by default the trees as last seen, by the counts of its own season."""
    with atlas.reading():
        shown = surveys.surveyed_trees(atlas, orchard, survey)
        by_id, flown = {tree.tree_id: tree for tree in shown}, last_seen_on(shown)
        season = _season_holding(flown, current_season(atlas, orchard))
        samples = [
            sample
            for sample in field_records.load_samples(atlas, orchard)
            if sample.tree_id in by_id
            and not (season and sample.day and not season.has(sample.day))
        ]
        counts = field_records.drone_counts(atlas, orchard, {sample.tree_id for sample in samples})
        picks = field_records.pick_days(atlas, orchard)

    def days_away(day: date | None) -> int:
        return abs((day - flown).days) if day and flown else 0

    pairs, unpaired = count_checks.pair_counts(samples, by_id, counts, picks)
    nearest = {p.tree.tree_id: p for p in sorted(pairs, key=lambda pair: -days_away(pair.day))}
    pairs, odd = count_checks.without_odd_counts(list(nearest.values()))
    left_out = [each for each in unpaired if each.tree_id not in nearest] + odd
    # Fruit grows, so only a block's weighing that is nearest to the flight counts.
    weighed = {
        block: by_day[min(by_day, key=days_away)]
        for block, by_day in _weights_by_block_and_day(samples, by_id).items()
    }
    weights, of_orchard = {}, [sample for own in weighed.values() for sample in own]
    for block, own in weighed.items():
        usable, odd = count_checks.without_odd_weights(own, of_orchard)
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
