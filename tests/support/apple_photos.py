"""Small photos of drawn apples, in which the shipped detector finds fruit."""

import numpy as np
from PIL import Image, ImageDraw

from tests.support.orchards import FRAME
from tests.support.photos import DJI, jpeg, noise

LOW_FLIGHT = DJI | {"drone-dji:RelativeAltitude": "+8.0"}


def apple_photo(drone, number):
    """Draw a few apples on leaves, as seen by a drone that flies up and down its own row."""
    seed = drone * 10**6 + number
    image = Image.blend(noise(seed), Image.new("RGB", (320, 240), (60, 100, 40)), 0.8)
    for x, y in np.random.default_rng(seed).integers(20, 220, (6, 2)).tolist():
        ImageDraw.Draw(image).circle((x + 40, y), 9, (190, 40, 40), (90, 20, 20))
    lon, lat = FRAME.to_degrees(np.array([[drone // 2 * 3.5, number * 0.23 % 29]]))[0]
    when = f"10:{number // 60:02}:{number % 60:02}"
    return jpeg(image, lon, lat, LOW_FLIGHT, exif={"FocalLengthIn35mmFilm": 190}, time=when)
