"""Run a classifier's head: the logistic regression or random forest trained on its features."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Head = Mapping[str, NDArray]
"""A trained head, as plain arrays.

A logistic regression has `weights` and `bias`. A forest has `roots`, and for each node `feature`,
`threshold`, `children` (a leaf's are itself) and `shares` of the classes.
"""


def probabilities(head: Head, features: NDArray[np.float32]) -> NDArray[np.floating]:
    """Give the probability of each class, from one picture's features."""
    if "weights" in head:
        logits = head["weights"] @ features + head["bias"]
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()
    nodes = head["roots"]
    while True:
        right = features[head["feature"][nodes]] > head["threshold"][nodes]
        below = head["children"][nodes, right.astype(int)]
        if (below == nodes).all():
            return head["shares"][nodes].mean(axis=0)
        nodes = below
