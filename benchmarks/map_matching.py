"""Score how much fruit goes on the right tree in simulated flights, beside a plain baseline.

The baseline takes the tags as they are, flat ground and the nearest tree. Photos go through the
stream's own examiner and atlas, without Kafka and Spark. Each flight is drawn and examined once,
with ordinary tags; the RTK figures use the same detections under RTK tags.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

from ripemap_common.cores import core_count
from tests.support.simulated_flights import examine_flight, score_flight


def summary(fruit: pd.DataFrame) -> str:
    """Sum up the lines of `score_flight` in one line of text."""
    return (
        f"{len(fruit):,} fruit; right tree {fruit.tree.mean():.1%} (plain "
        f"{fruit.plain_tree.mean():.1%}), "
        f"right row {fruit.row.mean():.1%} (plain {fruit.plain_row.mean():.1%}), "
        f"sure but wrong {(fruit.confident & ~fruit.tree).mean():.1%}, "
        f"sure of the right ones {fruit.confident[fruit.tree].mean():.1%}, fell back "
        f"{1 - fruit.named.mean():.1%}"
    )


def _one_seed(seed: int, view: str) -> list[pd.DataFrame]:
    whole, middle = examine_flight(seed, view=view), examine_flight(seed, mid_block=True, view=view)
    return [
        score_flight(whole, whole.rtk),
        score_flight(whole, whole.ordinary),
        score_flight(middle, middle.ordinary),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--view", choices=("oblique", "down"), default="oblique")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.flights)
    with ProcessPoolExecutor(core_count()) as pool:
        results = list(pool.map(_one_seed, seeds, [options.view] * len(seeds)))
    for name, flights in zip(
        ("RTK", "Ordinary", "Mid-block"), zip(*results, strict=True), strict=True
    ):
        worst = min(flight.tree.mean() for flight in flights)
        print(f"{name} (simulated): {summary(pd.concat(flights))}; worst flight {worst:.1%}")


if __name__ == "__main__":
    main()
