"""Find fruit in a picture of any size.

The picture is scaled so that fruit has the size that the network works best at, and is searched in
overlapping strips. The peaks of the network's heat map are the fruit, after non-maximum
suppression.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from ripemap_common.limits import MAX_PHOTO_PIXELS
from ripemap_schemas.examined import FRUIT
from ripemap_schemas.fruit_scale import WORKING_FRUIT_PX
from ripemap_schemas.photo import PictureKind
from ripemap_vision.decoding import DecodedImage, Pixels
from ripemap_vision.first_pass import busy_lines, crop_to_lines, uncropped_positions
from ripemap_vision.fruit_grid import (
    CELL_PX,
    COARSEST_STRIDE_PX,
    decode_fruit,
    encode_padded,
    find_peaks,
)
from ripemap_vision.model_file import ModelFile
from ripemap_vision.ripeness import ripeness_of
from ripemap_vision.runners import Runner, runner_of

# A picture of small fruit is enlarged by at most this, as the time grows with its square.
MOST_ENLARGEMENT = 2.0
# The width assumed for a fruit's box when none is given. docs/accuracy.md scores it.
USUAL_FRUIT_PX = 28.0
# The network is given about this many pixels at a time at most, which bounds its memory.
STRIP_PIXELS = 12_000_000
# No output depends on pixels further away, so strips that overlap by this much agree exactly.
REACH_PX = 128
# Two detections are one fruit if their centres are within this many radii. A judgement.
SAME_FRUIT_RADII = 0.6
MOST_FRUIT = 200_000
# A faint detection scores under the threshold, but at least this share of it. No more are kept
# than there are confident ones, or than the second figure if that is more. Both are judgements.
FAINT_SHARE, MOST_FAINT = 1 / 3, 300
Fruit = NDArray[np.float64]


class Detections(NamedTuple):
    """What one search found, as rows of (x, y, radius, score, ripeness), best first."""

    fruit: Fruit
    faint: Fruit
    """Peaks under the threshold. They are not fruit unless another photo shows them to be."""


class Detector:
    """A model that finds fruit, or whatever else its card says that it counts."""

    def __init__(
        self, model: ModelFile, runner: Runner | None = None, strip_pixels: int = STRIP_PIXELS
    ) -> None:
        self.card, self.version = model.card, model.version
        self._runner, self._strip_pixels = runner or runner_of(model.graph), strip_pixels

    def can_search(self, kind: PictureKind | None) -> bool:
        """Say whether this detector may search a kind of picture, where None is an ordinary one.

        None may search a spherical picture. False colours are only for a detector that says it
        counts something other than fruit.
        """
        return kind is None or (kind != "spherical" and self.card.counts not in (None, FRUIT))

    def find(
        self, picture: DecodedImage, fruit_px: float | None = None, every_pixel: bool = True
    ) -> Fruit:
        """Find the fruit, as rows of (x, y, radius, score, ripeness), best first.

        Lengths are in the original's pixels. `fruit_px` is the expected width of a fruit's box.
        Without `every_pixel`, a first pass leaves out the bands that are too plain to hold a
        canopy.
        """
        return self.search(picture, fruit_px, every_pixel).fruit

    def search(
        self, picture: DecodedImage, fruit_px: float | None = None, every_pixel: bool = True
    ) -> Detections:
        """Find the fruit as `find` does, and the faint detections too."""
        pixels = picture.scaled(scale_for(picture, fruit_px or USUAL_FRUIT_PX))
        height, width = pixels.shape[:2]
        if every_pixel:
            fruit = self.peaks_in(pixels)
        else:
            lines, columns = busy_lines(picture, width, height)
            fruit = self.peaks_in(crop_to_lines(pixels, lines, columns))
            fruit[:, 0], fruit[:, 1] = (
                uncropped_positions(fruit[:, 0], columns),
                uncropped_positions(fruit[:, 1], lines),
            )
        fruit[:, :2] = np.clip(fruit[:, :2], 0, (width, height))
        fruit = _suppress_duplicates(fruit[np.argsort(-fruit[:, 3], kind="stable")[:MOST_FRUIT]])
        confident = int((fruit[:, 3] >= self.card.threshold).sum())
        fruit = fruit[: confident + max(confident, MOST_FAINT)]
        to_original = (picture.width / width, picture.height / height, picture.width / width, 1)
        rows = np.column_stack([fruit * to_original, ripeness_of(pixels, fruit)])
        return Detections(rows[:confident], rows[confident:])

    def peaks_in(self, pixels: Pixels) -> Fruit:
        """Give the confident and faint peaks in pixels as they are, as (x, y, radius, score)."""
        return np.concatenate([self._find_in_strip(pixels, *rows) for rows in self._strips(pixels)])

    def _strips(self, pixels: Pixels) -> list[tuple[int, int]]:
        """Divide the picture into horizontal strips, each as its (top, bottom)."""
        height, width = pixels.shape[:2]
        count = -(-height * width // self._strip_pixels)
        rows = _padded(max(-(-height // count), REACH_PX))
        return [(top, min(top + rows, height)) for top in range(0, height, rows)]

    def _find_in_strip(self, pixels: Pixels, top: int, bottom: int) -> Fruit:
        """Find the fruit centred in one strip, with a margin above and below it for context."""
        start = max(0, top - REACH_PX)
        strip = pixels[start : bottom + REACH_PX]
        pairs = np.empty((_padded(len(strip)), _padded(strip.shape[1]) // 2, 6), np.int8)
        encode_padded(strip, pairs)
        grids = self._runner.run(pairs)
        logits = grids["heat"][..., 0]
        rows, columns = find_peaks(logits, FAINT_SHARE * self.card.threshold)
        corner_y = rows * CELL_PX + start
        in_strip = (corner_y >= top) & (corner_y < bottom) & (columns * CELL_PX < pixels.shape[1])
        rows, columns = rows[in_strip], columns[in_strip]
        fruit = decode_fruit(rows, columns, logits[rows, columns], grids["shape"][rows, columns])
        fruit[:, 1] += start
        return fruit


def scale_for(picture: DecodedImage, fruit_px: float) -> float:
    """Give the scale at which a picture is searched for boxes `fruit_px` wide."""
    most = min(MOST_ENLARGEMENT, (MAX_PHOTO_PIXELS / picture.width / picture.height) ** 0.5)
    return min(float(np.clip(fruit_px, *WORKING_FRUIT_PX)) / fruit_px, most)


def _padded(side: int) -> int:
    """Round a length up to a whole number of the network's coarsest cells."""
    return -(-side // COARSEST_STRIDE_PX) * COARSEST_STRIDE_PX


def _suppress_duplicates(fruit: Fruit) -> Fruit:
    """Apply non-maximum suppression: drop each fruit centred well within one listed before it."""
    if len(fruit) < 2:
        return fruit
    reach = SAME_FRUIT_RADII * fruit[:, 2]
    first, second = cKDTree(fruit[:, :2]).query_pairs(reach.max(), output_type="ndarray").T
    close = np.linalg.norm(fruit[first, :2] - fruit[second, :2], axis=1) < reach[first]
    return np.delete(fruit, second[close], axis=0)
