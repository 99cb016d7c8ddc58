"""Pair each count from the orchard with a flight that saw the same fruit, and find odd values."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from statistics import median
from typing import NamedTuple

from ripemap_atlas.records import DroneCount, Sample, Tree

# These limits are judgements. None was tuned on a real season.
LONGEST_GAP_DAYS = 21
# Drones see from about a sixth of the fruit, on large round trees, to nearly all of it.
PLAUSIBLE_RATIO = (0.4, 10.0)
# Two flights whose counts differ by more than this factor did not see the same crop.
SAME_CROP_FACTOR = 1.5
# A slip of the pen, such as an extra or a missing digit, is out by more than this factor.
ODD_FACTOR = 2.5
FEWEST_TO_COMPARE, ENOUGH_IN_A_BLOCK = 3, 5


class Pair(NamedTuple):
    """The fruit that was counted on a tree, and the fruit that a flight saw all round it."""

    tree: Tree
    counted: float
    seen: float
    day: date | None = None
    confirmed: bool = False


class LeftOut(NamedTuple):
    """A tree's count or weight that is not used, and why."""

    tree_id: str
    reason: str
    can_confirm: bool = True


def seen_all_round(count: Tree | DroneCount) -> float:
    """Scale a tree's fruit to what both of its sides would show."""
    return (count.fruit or 0) * 2 / (count.sides or 2)


def ratios_by_survey(samples: Iterable[Sample], counts: Iterable[DroneCount]) -> dict[str, float]:
    """Give each survey's median ratio of counted to seen fruit, over the trees of the samples."""
    by_hand = {sample.tree_id: sample.counted for sample in samples if sample.counted is not None}
    ratios = defaultdict(list)
    for count in counts:
        if count.tree_id in by_hand:
            # One is added so that a bare tree gives a ratio too.
            ratios[count.survey].append((by_hand[count.tree_id] + 1) / (seen_all_round(count) + 1))
    return {survey: median(own) for survey, own in ratios.items()}


def is_plausible(ratio: float) -> bool:
    """Say whether a ratio of counted to seen fruit could be of one and the same crop."""
    return PLAUSIBLE_RATIO[0] <= ratio <= PLAUSIBLE_RATIO[1]


def disagree(ratios: Sequence[float]) -> bool:
    """Say whether surveys' ratios differ so much that the crop changed between them."""
    return bool(ratios) and max(ratios) > SAME_CROP_FACTOR * min(ratios)


def pair_counts(
    samples: Sequence[Sample],
    trees: Mapping[str, Tree],
    counts: Sequence[DroneCount],
    picks: Iterable[tuple[str, date]],
) -> tuple[list[Pair], list[LeftOut]]:
    """Pair each sample that has a count with the nearest survey in time that saw the same fruit.

    `counts` are those of every survey, and `picks` the days on which trees were marked as picked.
    """
    counts_of, picks_of, rounds = defaultdict(list), defaultdict(list), defaultdict(list)
    for count in counts:
        counts_of[count.tree_id].append(count)
    for tree_id, day in picks:
        picks_of[tree_id].append(day)
    for sample in samples:
        if sample.counted is not None:
            rounds[trees[sample.tree_id].block, sample.day].append(sample)
    pairs, left_out = [], []
    for own in rounds.values():
        ratios = ratios_by_survey(own, (c for sample in own for c in counts_of[sample.tree_id]))
        for sample in own:
            found = _survey_for(sample, counts_of[sample.tree_id], picks_of[sample.tree_id], ratios)
            if isinstance(found, LeftOut):
                left_out.append(found)
                continue
            tree, seen = trees[sample.tree_id], seen_all_round(found)
            pairs.append(Pair(tree, sample.counted or 0, seen, sample.day, sample.confirmed))
    return pairs, left_out


def _survey_for(
    sample: Sample, counts: list[DroneCount], picks: list[date], ratios: Mapping[str, float]
) -> DroneCount | LeftOut:
    """Choose the survey to compare one tree's count with, or say why none will do."""

    def days_after(count: DroneCount) -> int:
        return (count.day - sample.day).days if count.day and sample.day else 0

    def was_picked_between(count: DroneCount) -> bool:
        days = sorted(filter(None, (count.day, sample.day)))
        return any(days[0] <= pick < days[-1] for pick in picks) if days else False

    if not counts:
        return LeftOut(sample.tree_id, "the drones have no sure count of them", can_confirm=False)
    counts = sorted(counts, key=lambda count: (abs(days_after(count)), days_after(count)))
    if sample.confirmed:
        return next((count for count in counts if not was_picked_between(count)), counts[0])
    for is_usable, reason in (
        (
            lambda count: abs(days_after(count)) <= LONGEST_GAP_DAYS,
            f"no flight counted them within {LONGEST_GAP_DAYS} days of {sample.day}",
        ),
        (
            lambda count: not was_picked_between(count),
            f"they were picked between the count of {sample.day} and the flight",
        ),
        (
            lambda count: is_plausible(ratios[count.survey]),
            "the counts are far from what the drones saw, as if fruit was picked in between",
        ),
    ):
        if not (counts := list(filter(is_usable, counts))):
            return LeftOut(sample.tree_id, reason)
    nearest = counts[0]
    other_side = [count for count in counts if days_after(count) * days_after(nearest) < 0]
    if abs(days_after(nearest)) > 1 and disagree(
        [ratios[c.survey] for c in (nearest, *other_side[:1])]
    ):
        return LeftOut(
            sample.tree_id, f"the flights before and after {sample.day} saw very different crops"
        )
    return nearest


def without_odd_counts(pairs: Sequence[Pair]) -> tuple[list[Pair], list[LeftOut]]:
    """Leave out the unconfirmed counts that are far from what the other trees' ratio predicts."""
    by_block = defaultdict(list)
    for pair in pairs:
        by_block[pair.tree.block].append(pair)
    kept, left_out = [], []
    for own in by_block.values():
        others = own if len(own) >= ENOUGH_IN_A_BLOCK else pairs
        ratio = median((pair.counted + 1) / (pair.seen + 1) for pair in others)
        usual = median(pair.counted for pair in others)
        for pair in own:
            expected = ratio * (pair.seen + 1)
            # A light tree is often out by a large factor, but then by few fruit.
            is_odd = _is_odd(pair.counted, expected) and abs(pair.counted - expected) > usual / 2
            if is_odd and not pair.confirmed and len(others) >= FEWEST_TO_COMPARE:
                reason = (
                    f"the count is {pair.counted:g}, where the others suggest about {expected:.0f}"
                )
                left_out.append(LeftOut(pair.tree.tree_id, reason))
            else:
                kept.append(pair)
    return kept, left_out


def without_odd_weights(
    samples: Sequence[Sample], of_orchard: Sequence[Sample]
) -> tuple[list[Sample], list[LeftOut]]:
    """Leave out a block's unconfirmed weights that are far from its median, or the orchard's."""
    others = samples if len(samples) >= FEWEST_TO_COMPARE else of_orchard
    if len(others) < FEWEST_TO_COMPARE:
        return list(samples), []
    usual = median(sample.weight_g or 0 for sample in others)
    odd = [s for s in samples if _is_odd(s.weight_g or 0, usual) and not s.confirmed]
    return [sample for sample in samples if sample not in odd], [
        LeftOut(
            s.tree_id, f"the weight is {s.weight_g:g} g, where the others have about {usual:.0f} g"
        )
        for s in odd
    ]


def _is_odd(value: float, expected: float) -> bool:
    return not expected / ODD_FACTOR <= value <= expected * ODD_FACTOR
