"""Draw sprites of leaves and apples from scratch, so that the simulator needs no data."""

import cv2
import numpy as np

from ripemap_simulator.orchard import Fruit
from ripemap_simulator.sprites import Sprite, SpriteSet

CLUMP_PX, APPLE_PX = 160, 48
CLUMPS, COLOURS, APPLES_PER_COLOUR = 48, 16, 6
# The skin's RGB at each of `SKIN_AT`, on the scale from green at 0 to deep red at 1.
SKIN = np.array([[140, 175, 70], [185, 190, 85], [222, 170, 85], [215, 75, 62], [165, 26, 42]])
SKIN_AT = (0.0, 0.25, 0.45, 0.7, 1.0)


def draw_sprites(fruit: Fruit, random: np.random.Generator) -> SpriteSet:
    """Draw clumps of leaves and apples of every colour, and choose a sprite for each of `fruit`."""
    apples = [
        _apple(c, random) for c in np.linspace(0, 1, COLOURS) for _ in range(APPLES_PER_COLOUR)
    ]
    chosen = np.round(fruit.colour * (COLOURS - 1)).astype(np.intp) * APPLES_PER_COLOUR
    chosen += random.integers(0, APPLES_PER_COLOUR, len(chosen))
    return SpriteSet([_clump(random) for _ in range(CLUMPS)], apples, chosen, 1.0)


def _clump(random: np.random.Generator) -> Sprite:
    """Draw a clump of leaves, the deeper ones darker. Points are complex numbers, x + iy."""
    sprite = np.zeros((CLUMP_PX, CLUMP_PX, 4), np.uint8)
    sprite[..., :3] = (38, 58, 28)
    along = np.linspace(-1, 1, 9)
    half = along + 0.5j * (1 - along**2) * (1 - 0.25 * along)
    tone = random.uniform(0.8, 1.1)
    for layer in np.linspace(0.4, 1.2, 34):
        centre = CLUMP_PX * (
            0.5 + 0.5j + 0.37 * np.sqrt(random.random()) * np.exp(7j * random.random())
        )
        pose = CLUMP_PX * random.uniform(0.075, 0.115) * np.exp(7j * random.random())
        green = np.array([random.uniform(96, 122), 140, random.uniform(50, 85)]) * layer * tone
        tilt = random.uniform(0.5, 1.1)
        for side in (tilt, -tilt):
            outline = centre + pose * (half.real + 1j * side * half.imag)
            corners = np.round(8 * np.column_stack([outline.real, outline.imag])).astype(np.int32)
            glint = 55 * (random.random() < 0.08)
            colour = np.clip(green * random.uniform(0.8, 1.2) + glint, 0, 255).tolist()
            cv2.fillPoly(sprite, [corners], (*colour, 255), cv2.LINE_AA, 3)
    return sprite


def _apple(colour: float, random: np.random.Generator) -> Sprite:
    """Draw an apple as a streaked sphere, with diffuse shading and a highlight."""
    y, x = (np.indices((APPLE_PX, APPLE_PX)) + 0.5) / (APPLE_PX / 2) - 1
    r2 = x**2 + (y * random.uniform(1, 1.08)) ** 2
    normal = np.dstack([x, y, np.sqrt(np.clip(1 - r2, 0, 1))])
    sun = np.array([random.normal(-0.3, 0.15), random.normal(-0.45, 0.1), 0.82])
    lit = np.clip(normal @ sun / np.linalg.norm(sun), 0, 1)
    streaks = cv2.resize(random.normal(0, 0.035, (3, 14)), (APPLE_PX, APPLE_PX))
    blush = colour + streaks + x * random.normal(0, 0.08)
    skin = np.dstack([np.interp(blush, SKIN_AT, channel) for channel in SKIN.T])
    shaded = skin * (0.4 + 0.65 * lit[..., None]) * random.uniform(0.8, 1.05)
    shaded += random.uniform(30, 90) * lit[..., None] ** 24
    return np.clip(np.dstack([shaded, 255 * (r2 < 1)]), 0, 255).astype(np.uint8)
