"""Search a photo at the scale that its own fruit shows, whatever width its tags suggest.

A height in the tags counts from the launch point, which may lie far above or below the trees. But
the detector measures each fruit's width, and does so well from about half to twice the width that
it works best at. So a search whose clear detections have about the width searched for is confirmed,
and one whose detections have another width is repeated at that. If there are too few to tell, a
probe looks at the other scales.
"""

from typing import NamedTuple

import numpy as np

from ripemap_schemas.fruit_scale import BOX_PER_FRUIT, SMALLEST_FRUIT_PX, WORKING_FRUIT_PX
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detections, Detector, Fruit, scale_for
from ripemap_vision.probing import Places, probe

# The figures here are judgements, which docs/accuracy.md scores.
# A detection is clear if its score is this far from the model's threshold towards 1.
CLEAR_SHARE = 1 / 3
# A search needs this many clear detections, and so many more for each megapixel that the network
# sees, as any large picture has a few false ones.
LEAST_CLEAR, LEAST_CLEAR_PER_MEGAPIXEL = 5, 0.5
# A probe needs the first number of them, and gives up when it has under the second for each batch.
LEAST_CLEAR_PROBED, LEAST_CLEAR_PER_BATCH = 7, 1.5
# A search stands if its scale is too fine by at most the first factor, or too coarse by at most the
# second. A scale that is too coarse loses much more fruit.
SAME_SCALE, MOST_TOO_COARSE = 1.4, 1.2
# A scale that the tags do not support must be confirmed within this factor. Blobs that are no fruit
# have no one width, and so seem wider at each coarser scale.
SAME_WIDTH = 1.2
MOST_SEARCHES = 3
# Each probe finds fruit from about 0.6 to 1.7 times its width, in pixels.
PROBED_PX = (15.0, 36.0, 86.0)
# The tags are taken to be wrong by at most this factor.
MOST_ERROR = 6.0


class Search(NamedTuple):
    """One search of a photo. Widths are those of fruit, in the original's pixels."""

    detections: Detections
    searched_px: float
    found_px: float | None
    """The median width of the clear detections, or None if there are too few."""


class ScaleSearch:
    """Searches one picture with one detector, until the fruit found confirms the scale."""

    def __init__(self, detector: Detector, picture: DecodedImage, every_pixel: bool) -> None:
        self._detector, self._picture, self._every_pixel = detector, picture, every_pixel
        threshold = detector.card.threshold
        self._clear_score = threshold + CLEAR_SHARE * (1 - threshold)

    def starting_at(self, expected_px: float) -> Search:
        """Search for fruit of about this width, or else of the width that the picture confirms.

        If it confirms none, the search at `expected_px` is given, with no `found_px`.
        """
        first = self._search(expected_px)
        if first.found_px and self._suits(expected_px, first.found_px):
            return first
        other = self._confirm(first.found_px) if first.found_px else None
        # Fruit that is much too small for a search may still leave faint detections.
        hints = np.vstack(first.detections)[:, :2]
        return other or self._probe(expected_px, hints) or first._replace(found_px=None)

    def despite(self, expected_px: float) -> Search | None:
        """Search a photo whose fruit should be too small to count, if a probe says otherwise."""
        found = self._probe(expected_px, np.empty((0, 2)), SMALLEST_FRUIT_PX)
        return found if found and (found.found_px or 0) >= SMALLEST_FRUIT_PX else None

    def at_any_width(self) -> Search | None:
        """Search a photo with no expected width. Give None if the picture confirms none."""
        found = self.starting_at(WORKING_FRUIT_PX[0] / BOX_PER_FRUIT)
        return found if found.found_px else None

    def _search(self, fruit_px: float) -> Search:
        picture, box_px = self._picture, fruit_px * BOX_PER_FRUIT
        detections = self._detector.search(picture, box_px, self._every_pixel)
        megapixels = picture.width * picture.height * scale_for(picture, box_px) ** 2 / 1e6
        least = LEAST_CLEAR + LEAST_CLEAR_PER_MEGAPIXEL * megapixels
        return Search(detections, fruit_px, self._width_of(detections.fruit, least))

    def _confirm(self, fruit_px: float) -> Search | None:
        """Search at this width, then at the width found, until the two agree."""
        for _ in range(MOST_SEARCHES):
            search = self._search(fruit_px)
            if not search.found_px:
                break
            if _is_within(search.found_px / fruit_px, SAME_WIDTH):
                return search
            fruit_px = search.found_px
        return None

    def _probe(self, expected_px: float, hints: Places, least_px: float = 0) -> Search | None:
        """Give the first confirmed search at a probed width that is far from the expected one."""
        for probed_px in PROBED_PX:
            if probed_px > MOST_ERROR * expected_px:
                break
            width = self._probed_width(probed_px, hints)
            if not width or width < least_px or _is_within(width / expected_px, SAME_SCALE):
                continue
            if search := self._confirm(width):
                return search
        return None

    def _probed_width(self, fruit_px: float, hints: Places) -> float | None:
        """Probe for fruit of about this width, and give the width found if there is enough."""
        scale = WORKING_FRUIT_PX[1] / BOX_PER_FRUIT / fruit_px
        clear = np.empty((0, 4))
        for batches, peaks in enumerate(probe(self._detector, self._picture, scale, hints), 1):
            clear = np.vstack([clear, peaks[peaks[:, 3] >= self._clear_score]])
            if not LEAST_CLEAR_PER_BATCH * batches <= len(clear) < LEAST_CLEAR_PROBED:
                break
        return self._width_of(clear, LEAST_CLEAR_PROBED)

    def _width_of(self, fruit: Fruit, least: float) -> float | None:
        radii = fruit[fruit[:, 3] >= self._clear_score, 2]
        return 2 * float(np.median(radii)) / BOX_PER_FRUIT if len(radii) >= least else None

    def _suits(self, searched_px: float, found_px: float) -> bool:
        """Say whether a search for one width was near enough to the best scale for another."""
        used, best = (
            scale_for(self._picture, px * BOX_PER_FRUIT) for px in (searched_px, found_px)
        )
        return 1 / MOST_TOO_COARSE <= used / best <= SAME_SCALE


def _is_within(ratio: float, factor: float) -> bool:
    return 1 / factor <= ratio <= factor
