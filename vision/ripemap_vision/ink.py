"""Cut out and centre a mark on plain paper, such as a written digit, as MNIST's digits are.

The limits here are judgements. docs/performance.md scores them on resized and shifted digits.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Field = NDArray[np.float32]

# MNIST fits each digit into 20 of its 28 pixels.
FILLED_SHARE = 20 / 28
# A pixel is ink if it is at least this share as strong as the strongest.
INK_SHARE_OF_PEAK = 0.25
# A patch of ink is dirt if its area is under this share of the largest patch's.
SPECK_SHARE = 0.06
# Stroke widths, as shares of the mark's size. A pen on paper is far thinner than the strokes that
# networks learn from, so one under the first is thickened to the second.
THINNEST_STROKE, USUAL_STROKE = 0.07, 0.11
# A picture no larger than this is taken to be cut out already, and evenly lit.
SMALL_PX = 56
# This share of a sheet or box is trimmed from its edges, to lose its outline.
FRAME_SHARE = 0.06
# A page is blank if nothing differs from the paper by this many grey levels.
FAINTEST_INK = 12


def is_ink(pixels: NDArray[np.uint8]) -> bool:
    """Say whether an RGB picture is a colourless mark on a plain background."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    border = _border(grey).astype(int)
    plain = np.quantile(np.abs(border - np.median(border)), 0.8) < 12
    return bool(plain and np.ptp(grey) > 80 and np.ptp(pixels, axis=2).mean() < 12)


def centred_ink(pixels: NDArray[np.uint8], width: int, height: int) -> Grey:
    """Give the mark as light on black, filling most of the frame and centred by its mass.

    A blank page gives all black.
    """
    grey = _best_channel(pixels)
    mark = _cut_out(_ink_of(grey[_sheet_in(grey)]))
    if mark is None:
        return np.zeros((height, width), np.uint8)
    scale = FILLED_SHARE * min(width / mark.shape[1], height / mark.shape[0])
    size = [max(1, round(side * scale)) for side in mark.shape[::-1]]
    mark = cv2.resize(mark, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    left, top = (
        round((side - 1) / 2 - sums @ np.arange(len(sums)) / sums.sum())
        for side, sums in ((width, mark.sum(axis=0)), (height, mark.sum(axis=1)))
    )
    shift = np.array([[1, 0, left], [0, 1, top]], np.float32)
    return cv2.warpAffine(
        cv2.convertScaleAbs(mark, alpha=255 / float(mark.max())), shift, (width, height)
    )


def _best_channel(pixels: NDArray[np.uint8]) -> Grey:
    """Convert to grey, or take one channel if ink and paper differ mainly in colour."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    spreads = cv2.meanStdDev(pixels)[1][:, 0]
    coloured = spreads.max() > 2 * cv2.meanStdDev(grey)[1][0, 0]
    return np.ascontiguousarray(pixels[..., spreads.argmax()]) if coloured else grey


def _sheet_in(grey: Grey) -> tuple[slice, slice]:
    """Find the inside of a sheet on a desk, or of a form's box, by Otsu's threshold.

    Gives the whole picture if there is no such frame around the mark.
    """
    if min(grey.shape) > SMALL_PX:
        split = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1]
        split = split ^ np.uint8(_border(split).mean() > 0.5)
        outlines = cv2.findContours(split, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if outlines:
            outline = max(outlines, key=cv2.contourArea)
            left, top, width, height = cv2.boundingRect(outline)
            rim = 1 + round(FRAME_SHARE * min(width, height))
            inside = np.s_[top + rim : top + height - rim, left + rim : left + width - rim]
            is_oblong = cv2.contourArea(outline) > 0.92 * width * height and min(width, height) > 30
            if (
                is_oblong
                and 0.002 < split[inside].mean() < 0.998
                and np.ptp(_border(split[inside])) == 0
            ):
                return inside
    return np.s_[:, :]


def _border(field: NDArray) -> NDArray:
    return np.concatenate([field[0], field[-1], field[:, 0], field[:, -1]])


def _ink_of(grey: Grey) -> Field:
    """Measure how much each pixel differs from the paper, whether the mark is dark or light."""
    field = grey.astype(np.float32)
    border = np.sort(_border(field))
    ink = field - border[len(border) // 2]
    if min(grey.shape) > SMALL_PX:
        ink = cv2.GaussianBlur(ink - _uneven_light(ink), (3, 3), 0)
    return np.maximum(ink if ink.max() > -ink.min() else -ink, 0)


def _uneven_light(field: Field) -> Field:
    """Model the lighting as a quadratic surface, by least squares that drop outliers in turn."""
    small = cv2.resize(field, (32, 32), interpolation=cv2.INTER_AREA)
    y, x = np.indices(small.shape) / 16 - 1
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    surface = np.zeros_like(small)
    for _ in range(4):
        misses = np.abs(small - surface)
        paper = misses <= 2.5 * np.median(misses)
        surface = (terms @ np.linalg.lstsq(terms[paper], small[paper])[0]).astype(np.float32)
    return cv2.resize(surface, field.shape[::-1])


def _cut_out(ink: Field) -> Field | None:
    """Crop to the mark, without specks and with thin strokes thickened. Give None if blank."""
    peak = float(ink.max())
    if peak < FAINTEST_INK:
        return None
    inked = (ink > INK_SHARE_OF_PEAK * peak).view(np.uint8)
    _, parts, stats, _ = cv2.connectedComponentsWithStats(inked)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    if len(areas) > 2:
        inked = (areas >= SPECK_SHARE * areas.max())[parts].view(np.uint8)
    left, top, width, height = cv2.boundingRect(inked)
    window = np.s_[top : top + height, left : left + width]
    inked = inked[window]
    # The faint rim of a stroke stays, and the paper's grain goes.
    mark = ink[window] * cv2.dilate(inked, None)
    size = max(width, height)
    edge = np.count_nonzero(np.diff(inked, axis=0)) + np.count_nonzero(np.diff(inked, axis=1))
    stroke = 2.5 * np.count_nonzero(inked) / max(int(edge), 1)
    if size > SMALL_PX / 2 and stroke < THINNEST_STROKE * size:
        reach = max(1, round((USUAL_STROKE * size - stroke) / 2))
        pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
        mark = cv2.dilate(np.pad(mark, reach), pen)
    return mark
