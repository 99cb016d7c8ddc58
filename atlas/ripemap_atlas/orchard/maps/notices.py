"""Write the notices that tell a grower what was left out of a map, or assumed."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

Notify = Callable[[str], None]
"""Takes one notice for the grower."""
MOST_LISTED = 10


def listed(items: Iterable[object]) -> str:
    """List the first few distinct items, and say how many more there are.

    >>> listed(range(12))
    '0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more'
    """
    distinct = list(dict.fromkeys(map(str, items)))
    more = len(distinct) - MOST_LISTED
    return ", ".join(distinct[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def describe_features(features: pd.DataFrame) -> str:
    """List some features so that the grower can find them in the file."""
    names = features["name"].where(features["name"].notna(), features.tree_id)
    return listed(
        f'"{name}" ({place})' if isinstance(name, str) else place
        for name, place in zip(names, features.place, strict=True)
    )


def leave_out(
    features: pd.DataFrame, unwanted: np.ndarray | pd.Series, why: str, notify: Notify
) -> pd.DataFrame:
    """Drop the unwanted features, and report them with the reason."""
    unwanted = np.asarray(unwanted, bool)
    if unwanted.any():
        count = f"{unwanted.sum():,} features, " if unwanted.sum() > 1 else ""
        notify(f"left out {count}{describe_features(features[unwanted])}: {why}")
    return features[~unwanted].reset_index(drop=True)
