"""Scale what the drones saw to the whole crop, by counts made on a few trees."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ripemap_atlas.harvest.count_checks import Pair, seen_all_round
from ripemap_atlas.harvest.picklist import grouped, natural_order
from ripemap_atlas.orchard.varieties import Rule, Varieties
from ripemap_atlas.records import Hold, Sample, Tree

FEWEST_SAMPLES = 3
INTERVAL = 0.95


class BlockCrop(NamedTuple):
    """One block's estimated crop. None is unknown.

    `_low` and `_high` bound a 95% interval for the error of sampling.
    """

    block: str | None
    trees: int
    trees_seen: int
    trees_counted: int
    fruit_seen: int
    held: str | None
    fruit: int | None = None
    fruit_low: int | None = None
    fruit_high: int | None = None
    tonnes: float | None = None
    tonnes_low: float | None = None
    tonnes_high: float | None = None
    bins: float | None = None
    bins_low: float | None = None
    bins_high: float | None = None


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    relative_error: float
    """Half the interval's width, as a share of the value."""

    def bounds(self, unit: float, digits: int | None) -> list:
        """Give the value, its lower bound and its upper bound, as rounded multiples of `unit`."""
        shares = (1, max(0, 1 - self.relative_error), 1 + self.relative_error)
        return [round(self.value * share / unit, digits) for share in shares]


def suggest_trees(trees: Sequence[Tree], per_block: int) -> list[Tree]:
    """Choose trees to count in each block, from light to heavy, and list them in walking order."""
    chosen = []
    for _, block in grouped(
        (t for t in trees if t.sure_of == "tree" and t.status != "picked"), "block"
    ):
        block.sort(key=seen_all_round)
        count = min(per_block, len(block))
        spread = [block[int((n + 0.5) * len(block) / count)] for n in range(count)]
        chosen += sorted(spread, key=lambda tree: (natural_order(tree.row), tree.position))
    return chosen


def latest_holds(
    samples: Sequence[Sample], trees: Mapping[str, Tree], varieties: Varieties
) -> list[Hold]:
    """Say for each block with readings whether the latest of each of its varieties hold it back."""
    readings: dict[tuple[str | None, str | None], list[Sample]] = {}
    for sample in samples:
        if sample.has_reading:
            tree = trees[sample.tree_id]
            readings.setdefault((tree.block, tree.variety), []).append(sample)
    by_block: dict[str | None, list[Hold]] = {}
    for (block, variety), every in readings.items():
        last = max(every, key=lambda sample: (sample.day or date.min, sample.sheet))
        # Sheets of one day are pooled. An undated one stands alone, as newer than all before it.
        own = [
            sample
            for sample in every
            if sample.day == last.day
            and (sample.sheet == last.sheet or not (sample.undated or last.undated))
        ]
        hold = Hold(block, own[0].day, _why_not_mature(own, varieties.rule(variety)))
        by_block.setdefault(block, []).append(hold)
    # Of a block's varieties, one that holds it back outweighs the rest until its date has lapsed.
    return [
        max(own, key=lambda hold: (hold.reason is not None, hold.day or date.min))
        for own in by_block.values()
    ]


def _why_not_mature(samples: Sequence[Sample], rule: Rule) -> str | None:
    starch = [sample.starch for sample in samples if sample.starch is not None]
    firmness = [sample.firmness_kg for sample in samples if sample.firmness_kg is not None]
    if starch and rule.min_starch is not None and np.mean(starch) < rule.min_starch:
        return f"starch index {np.mean(starch):.1f} is under {rule.min_starch:g}"
    if firmness and rule.max_firmness_kg is not None and np.mean(firmness) > rule.max_firmness_kg:
        return f"firmness {np.mean(firmness):.1f} kg is over {rule.max_firmness_kg:g}"
    return None


def block_crops(
    trees: Sequence[Tree],
    pairs: Sequence[Pair],
    weights_g: Mapping[str | None, Sequence[float]],
    bin_kg: float,
) -> list[BlockCrop]:
    """Estimate each block's crop. `weights_g` are of single fruit, by block.

    A block with too few counts of its own uses all the orchard's. Unseen trees count as average.
    """
    every_weight = [weight for own in weights_g.values() for weight in own]
    crops = []
    for name, block in grouped(trees, "block"):
        seen = [tree for tree in block if tree.fruit is not None]
        own_pairs = [pair for pair in pairs if pair.tree.block == name]
        total = round(sum(tree.fruit or 0 for tree in seen))
        held = next((tree.held for tree in block if tree.held), None)
        crop = BlockCrop(name, len(block), len(seen), len(own_pairs), total, held)
        fruit = _whole_crop(
            seen, len(block), own_pairs if len(own_pairs) >= FEWEST_SAMPLES else pairs
        )
        varieties = {tree.variety for tree in block}
        pooled = _whole_crop(seen, len(block), [s for s in pairs if s.tree.variety in varieties])
        # More counts steady the ratio, so those of the same variety join in unless they disagree.
        if fruit and pooled and abs(pooled.value / fruit.value - 1) < fruit.relative_error / 2:
            fruit = fruit._replace(value=pooled.value)
        figures = fruit.bounds(1, None) if fruit else []
        if fruit and (grams := _mean(weights_g.get(name) or every_weight)):
            kilos = Estimate(
                fruit.value * grams.value / 1000,
                float(np.hypot(fruit.relative_error, grams.relative_error)),
            )
            figures += kilos.bounds(1000, 3) + kilos.bounds(bin_kg, 1)
        crops.append(crop._replace(**dict(zip(crop._fields[6:], figures, strict=False))))
    return crops


def _whole_crop(seen: list[Tree], trees: int, pairs: Sequence[Pair]) -> Estimate | None:
    """Estimate a block's fruit with a ratio estimator: counted to seen, times all that is seen."""
    counted = np.array([pair.counted for pair in pairs], float)
    estimated = np.array([pair.seen for pair in pairs])
    if len(pairs) < FEWEST_SAMPLES or not seen or not estimated.sum() or not counted.sum():
        return None
    ratio = counted.sum() / estimated.sum()
    ratio_error = _half_width(counted - ratio * estimated) / counted.mean()
    per_tree = np.array([seen_all_round(tree) for tree in seen])
    unseen_error = (
        _half_width(per_tree) / max(per_tree.mean(), 1e-9) * np.sqrt(1 - len(seen) / trees)
    )
    return Estimate(
        float(ratio * per_tree.mean() * trees), float(np.hypot(ratio_error, unseen_error))
    )


def _mean(values: Sequence[float]) -> Estimate | None:
    if not values:
        return None
    return Estimate(float(np.mean(values)), _half_width(np.array(values)) / float(np.mean(values)))


def _half_width(values: np.ndarray) -> float:
    """Give half the width of Student's t interval for a mean. One value alone gives zero."""
    if len(values) < 2:
        return 0.0
    return float(
        stdtrit(len(values) - 1, (1 + INTERVAL) / 2) * values.std(ddof=1) / np.sqrt(len(values))
    )
