"""Decoding pictures of any orientation and colour mode, and refusing bad ones."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from ripemap_common.errors import BadPhotoError
from ripemap_vision.decoding import DecodedImage
from tests.support.photos import claiming_size, jpeg, noise


def saved(image, kind):
    out = io.BytesIO()
    image.save(out, kind)
    return out.getvalue()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("divisor", [1, 4])
def test_every_orientation_comes_out_upright(orientation, divisor):
    data = jpeg(main={"Orientation": orientation})
    wanted = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).reduce(divisor), int)
    assert np.abs(DecodedImage(data).scaled(1 / divisor) - wanted).mean() < 8


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "GIF")]
)
def test_other_colour_modes(mode, kind):
    image = noise().convert(mode)
    assert (
        np.abs(
            DecodedImage(saved(image, kind)).scaled(1) - np.asarray(image.convert("RGB"), int)
        ).mean()
        < 6
    )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>", "not a picture"),
        (jpeg()[:-3000], "cut off"),
        (jpeg()[:100], "cut off"),
        (saved(noise(), "PNG")[:-3000], "cut off"),
        (claiming_size(jpeg(), 40_000, 25_000), "too large"),
        (saved(Image.new("1", (70_000, 1)), "PNG"), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_pictures_say_why(data, reason):
    with pytest.raises(BadPhotoError, match=reason):
        DecodedImage(data).scaled(0.2)
