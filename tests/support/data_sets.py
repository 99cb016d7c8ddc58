"""Small data sets to train on."""

import io
import json

import numpy as np
from PIL import Image, ImageDraw

from tests.support.photos import jpeg, noise

PLUMS = 16


def pattern(kind, seed):
    """Draw "stripes" or "dots" on noise, in a dark colour that the seed chooses."""
    image, random = noise(seed, (160, 120)), np.random.default_rng(seed)
    draw, colour = ImageDraw.Draw(image), tuple(random.integers(0, 80, 3).tolist())
    for x in range(seed % 9, 160, 20):
        if kind == "stripes":
            draw.line([(x, 0), (x, 120)], colour, 8)
        for y in range(0, 120, 20) if kind == "dots" else ():
            draw.circle((x, y), 7, colour)
    return image


def write_classes(folder, count, kinds=("dots", "stripes"), first_seed=0):
    """Write a folder of `count` pictures for each kind of pattern."""
    for place, kind in enumerate(kinds):
        (folder / kind).mkdir(parents=True)
        for n in range(count):
            (folder / kind / f"{n}.jpg").write_bytes(
                jpeg(pattern(kind, first_seed + 100 * place + n))
            )
    return folder


def plum_boxes(folder, picture):
    """Read the boxes of one picture of `write_plums`, as (middle x, middle y, width, height)."""
    listed = json.loads((folder / "boxes.json").read_text())["annotations"]
    boxes = np.array([each["bbox"] for each in listed if each["image_id"] == picture], float)
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])


def write_plums(folder, count, first_seed=0):
    """Write a COCO data set of blue squares, which the shipped detector does not take for fruit."""
    folder.mkdir(parents=True)
    random, images, annotations = np.random.default_rng(first_seed), [], []
    for n in range(count):
        image = Image.blend(
            noise(first_seed + n, (256, 256)), Image.new("RGB", (256, 256), "darkgreen"), 0.6
        )
        for corner in np.indices((4, 4)).reshape(2, -1).T * 64 + random.integers(4, 38, (PLUMS, 2)):
            left, top = corner.tolist()
            image.paste((40, 50, 200), (left, top, left + 22, top + 22))
            annotations.append({"image_id": n, "bbox": [left, top, 22, 22], "category_id": 1})
        image.save(folder / f"{n}.jpg")
        images.append({"id": n, "file_name": f"{n}.jpg", "width": 256, "height": 256})
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "plum"}]}
    (folder / "boxes.json").write_text(json.dumps(coco))
    return folder


def varied_digit(digit: np.ndarray, random: np.random.Generator) -> tuple[bytes, str]:
    """Redraw an MNIST digit as a person might supply it. Returns the file's bytes and suffix.

    It comes in any size, off centre, with grain, and dark on light or light on dark.
    """
    side = int(np.exp(random.uniform(np.log(24), np.log(400))))
    page = Image.new("L", (side * random.uniform(1, 2.5, 2)).astype(int).tolist())
    corner = random.integers(0, np.subtract(page.size, side) + 1).tolist()
    page.paste(Image.fromarray(digit).resize((side, side)), corner)
    paper, ink = random.permutation([random.uniform(0, 70), random.uniform(180, 255)])
    pixels = paper + np.asarray(page) / 255 * (ink - paper) + random.normal(0, 2, page.size[::-1])
    out, kind = io.BytesIO(), random.choice(["jpeg", "png"])
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(out, kind, quality=80)
    return out.getvalue(), kind
