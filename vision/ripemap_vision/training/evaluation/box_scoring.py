"""Score a detector against labelled boxes. A hit is a centre inside a box, one to one."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector, Fruit
from ripemap_vision.preview import preview_of
from ripemap_vision.training.data_sets.box_data import BoxedFile, BoxedPicture
from ripemap_vision.training.evaluation.scoring import Outcome, Report, rates

MISSED_RGB, FALSE_RGB = (255, 235, 0), (255, 0, 255)
SHOWN_PX = 800


def score_detector(detector: Detector, files: Sequence[BoxedFile]) -> Report:
    """Run a detector on labelled pictures, and report its scores on each data set."""
    counts: dict[str, NDArray] = defaultdict(lambda: np.zeros(3, int))
    outcomes, noun = [], detector.card.labels[0]
    for file in files:
        picture = file.load()
        fruit, labelled = _detect(detector, picture), len(picture.boxes)
        hits = count_hits(fruit, picture.boxes)
        counts[file.data_set] += hits, len(fruit), labelled
        missed, false = labelled - hits, len(fruit) - hits
        outcomes.append(
            Outcome(
                file.name,
                f"{labelled} {noun}",
                f"{len(fruit)} {noun}: {missed} missed, {false} false",
                missed + false,
                partial(_draw_mistakes, file, fruit),
            )
        )
    return Report("validation", {name: rates(*n.tolist()) for name, n in counts.items()}, outcomes)


def best_threshold(detector: Detector, pictures: Sequence[BoxedPicture]) -> float:
    """Find the score threshold with the best F1, from the detector's own threshold upward."""
    found = [_detect(detector, picture) for picture in pictures]
    labelled = sum(len(picture.boxes) for picture in pictures)

    def f1(threshold: float) -> float:
        kept = [fruit[fruit[:, 3] >= threshold] for fruit in found]
        hits = sum(count_hits(f, p.boxes) for f, p in zip(kept, pictures, strict=True))
        return rates(hits, sum(map(len, kept)), labelled)["f1"]

    return max(np.arange(detector.card.threshold, 0.8, 0.02).round(2).tolist(), key=f1)


def count_hits(centres: NDArray[np.floating], boxes: NDArray[np.floating]) -> int:
    """Count the centres that lie inside a box, with each box taking at most one."""
    return int((_matches(centres, boxes) >= 0).sum())


def _matches(centres: NDArray[np.floating], boxes: NDArray[np.floating]) -> NDArray[np.intp]:
    """Give each box the index of its centre, or -1, by maximum bipartite matching."""
    inside = (np.abs(centres[:, None, :2] - boxes[:, :2]) <= boxes[:, 2:] / 2).all(axis=2)
    return (
        maximum_bipartite_matching(csr_array(inside)) if inside.any() else np.full(len(boxes), -1)
    )


def _detect(detector: Detector, picture: BoxedPicture) -> Fruit:
    return detector.find(DecodedImage.of_pixels(picture.pixels), picture.usual_fruit_px)


def _draw_mistakes(file: BoxedFile, fruit: Fruit) -> bytes | None:
    """Make a JPEG with missed fruit boxed in yellow, and false fruit ringed in magenta."""
    picture = file.load()
    pixels, matches = picture.pixels.copy(), _matches(fruit, picture.boxes)
    line = 1 + max(pixels.shape) // SHOWN_PX
    for x, y, width, height in picture.boxes[matches < 0].tolist():
        corners = round(x - width / 2), round(y - height / 2), round(width), round(height)
        cv2.rectangle(pixels, corners, MISSED_RGB, 2 * line)
    for x, y, radius in np.delete(fruit, matches[matches >= 0], axis=0)[:, :3].round().tolist():
        cv2.circle(pixels, (int(x), int(y)), int(radius), FALSE_RGB, 2 * line)
    return preview_of(DecodedImage.of_pixels(pixels), SHOWN_PX)
