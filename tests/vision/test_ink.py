"""Handwritten marks are prepared alike, whatever the pen, the paper and the light."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ripemap_vision.classifier import preprocess
from ripemap_vision.decoding import DecodedImage


def test_a_thin_pen_on_unevenly_lit_paper_looks_like_a_bold_stroke():
    def ring(size, line, paper, colour):
        page = Image.fromarray(paper.astype(np.uint8)).convert("RGB")
        ImageDraw.Draw(page).circle((0.3 * len(paper),) * 2, size, None, colour, line)
        return preprocess(DecodedImage.of_pixels(np.array(page)), "ink", (28, 28, 1)).ravel()

    pen = ring(100, 3, np.tile(np.linspace(120, 240, 900), (700, 1)), "navy")
    assert np.corrcoef(pen, ring(10, 2, np.zeros((50, 50)), "white"))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("ground", "sheet", "rim", "ink"),
    [
        ((0, 0, 0, 0), None, None, "white"),
        ((0, 130, 0), None, None, (255, 0, 0)),
        ("black", "white", None, "black"),
        ("white", None, "black", "black"),
    ],
)
def test_a_mark_is_found_on_any_ground(ground, sheet, rim, ink):
    def seven(ground, sheet, rim, ink):
        page = Image.new("RGBA", (200, 200), ground)
        if sheet or rim:
            ImageDraw.Draw(page).rectangle((30, 20, 170, 180), sheet, rim, 3)
        ImageDraw.Draw(page).line([70, 60, 130, 60, 90, 140], ink, 10)
        page.save(file := io.BytesIO(), "PNG")
        return preprocess(DecodedImage(file.getvalue()), "ink", (28, 28, 1)).ravel()

    assert (
        np.corrcoef(seven(ground, sheet, rim, ink), seven("white", None, None, "black"))[0, 1]
        > 0.95
    )
