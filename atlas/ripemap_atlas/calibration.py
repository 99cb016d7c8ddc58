"""Scale what the drones saw to the whole crop, by counts made on a few trees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ripemap_atlas.field_counts import Sample
from ripemap_atlas.picklist import grouped, natural_order
from ripemap_atlas.store.surveys import Tree
from ripemap_atlas.varieties import Varieties

FEWEST_SAMPLES = 3
INTERVAL = 0.95


class BlockCrop(NamedTuple):
    """`_low` and `_high` bound a 95% interval for the error of sampling. None is unknown."""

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
    value: float
    relative_error: float
    """Half the interval's width, as a share of the value."""

    def bounds(self, unit: float, digits: int | None) -> list:
        shares = (1, max(0, 1 - self.relative_error), 1 + self.relative_error)
        return [round(self.value * share / unit, digits) for share in shares]


def _seen_all_round(tree: Tree) -> float:
    return tree["fruit"] * 2 / tree["sides"]


def suggest_trees(trees: Sequence[Tree], per_block: int) -> list[Tree]:
    """In each block, surely matched trees from light to heavy, in walking order."""
    chosen = []
    for _, block in grouped((tree for tree in trees if tree["sure_of"] == "tree"), "block"):
        block.sort(key=_seen_all_round)
        count = min(per_block, len(block))
        spread = [block[int((n + 0.5) * len(block) / count)] for n in range(count)]
        chosen += sorted(spread, key=lambda tree: (natural_order(tree["row"]), tree["position"]))
    return chosen


def hold_reasons(samples: Sequence[Sample], varieties: Varieties) -> dict[str | None, str | None]:
    """For each block with readings, why it is not fit to pick, or None if it is."""
    readings: dict[tuple[str | None, str | None], list[Sample]] = {}
    for sample in samples:
        if sample.starch is not None or sample.firmness_kg is not None:
            readings.setdefault((sample.tree["block"], sample.tree["variety"]), []).append(sample)
    reasons: dict[str | None, str | None] = {}
    for (block, variety), own in readings.items():
        rule, reason = varieties.rule(variety), None
        starch = [sample.starch for sample in own if sample.starch is not None]
        firmness = [sample.firmness_kg for sample in own if sample.firmness_kg is not None]
        if starch and rule.min_starch is not None and np.mean(starch) < rule.min_starch:
            reason = f"starch index {np.mean(starch):.1f} is under {rule.min_starch:g}"
        elif (
            firmness
            and rule.max_firmness_kg is not None
            and np.mean(firmness) > rule.max_firmness_kg
        ):
            reason = f"firmness {np.mean(firmness):.1f} kg is over {rule.max_firmness_kg:g}"
        reasons[block] = reasons.get(block) or reason
    return reasons


def block_crops(trees: Sequence[Tree], samples: Sequence[Sample], bin_kg: float) -> list[BlockCrop]:
    """A block with too few samples of its own uses all the orchard's.

    Unseen trees count as average.
    """
    pairs = [s for s in samples if s.counted is not None and s.tree["sure_of"] == "tree"]
    weighed = [sample for sample in samples if sample.weight_g is not None]
    crops = []
    for name, block in grouped(trees, "block"):
        seen = [tree for tree in block if tree["fruit"] is not None]
        own_pairs = [sample for sample in pairs if sample.tree["block"] == name]
        total = round(sum(tree["fruit"] for tree in seen))
        crop = BlockCrop(name, len(block), len(seen), len(own_pairs), total, block[0]["held"])
        fruit = _whole_crop(
            seen, len(block), own_pairs if len(own_pairs) >= FEWEST_SAMPLES else pairs
        )
        varieties = {tree["variety"] for tree in block}
        pooled = _whole_crop(seen, len(block), [s for s in pairs if s.tree["variety"] in varieties])
        # More counts steady the ratio, so those of the same variety join in unless they disagree.
        if fruit and pooled and abs(pooled.value / fruit.value - 1) < fruit.relative_error / 2:
            fruit = fruit._replace(value=pooled.value)
        figures = fruit.bounds(1, None) if fruit else []
        own_weights = [sample for sample in weighed if sample.tree["block"] == name]
        if fruit and (grams := _mean([sample.weight_g or 0 for sample in own_weights or weighed])):
            kilos = Estimate(
                fruit.value * grams.value / 1000,
                float(np.hypot(fruit.relative_error, grams.relative_error)),
            )
            figures += kilos.bounds(1000, 3) + kilos.bounds(bin_kg, 1)
        crops.append(crop._replace(**dict(zip(crop._fields[6:], figures, strict=False))))
    return crops


def _whole_crop(seen: list[Tree], trees: int, pairs: Sequence[Sample]) -> Estimate | None:
    """The ratio estimator: true to seen fruit on the counted trees, times all the seen fruit."""
    counted = np.array([sample.counted for sample in pairs], float)
    estimated = np.array([_seen_all_round(sample.tree) for sample in pairs])
    if len(pairs) < FEWEST_SAMPLES or not seen or not estimated.sum() or not counted.sum():
        return None
    ratio = counted.sum() / estimated.sum()
    ratio_error = _half_width(counted - ratio * estimated) / counted.mean()
    per_tree = np.array([_seen_all_round(tree) for tree in seen])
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
    """Of the interval for their mean. One value alone is taken at its word."""
    if len(values) < 2:
        return 0.0
    return float(
        stdtrit(len(values) - 1, (1 + INTERVAL) / 2) * values.std(ddof=1) / np.sqrt(len(values))
    )
