"""A trained head, as plain arrays: from a picture's features to its probabilities."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Head = Mapping[str, NDArray]
"""Logistic: `weights` and `bias`. A forest: `roots`, and for each node `feature`, `threshold`,
`children` (a leaf's are itself) and `shares` of the classes."""


def probabilities(head: Head, features: NDArray[np.float32]) -> NDArray[np.floating]:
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
