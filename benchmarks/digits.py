"""LeNet-5 on MNIST: its accuracy, on digits as people make them too, and the time of an epoch."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import DATA, json_of, peer_figure, table

MNIST = DATA / "mnist" / "mnist.npz"
CHANGED_DIGITS = 2000


def as_people_make_it(digit: np.ndarray, random: np.random.Generator) -> tuple[bytes, str]:
    """Any size, off centre, either way round, with grain; and its file's suffix."""
    side = int(np.exp(random.uniform(np.log(24), np.log(400))))
    page = Image.new("L", (side * random.uniform(1, 2.5, 2)).astype(int).tolist())
    corner = random.integers(0, np.subtract(page.size, side) + 1).tolist()
    page.paste(Image.fromarray(digit).resize((side, side)), corner)
    paper, ink = random.permutation([random.uniform(0, 70), random.uniform(180, 255)])
    pixels = paper + np.asarray(page) / 255 * (ink - paper) + random.normal(0, 2, page.size[::-1])
    out, kind = io.BytesIO(), random.choice(["jpeg", "png"])
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(out, kind, quality=80)
    return out.getvalue(), kind


def changed_accuracy(model: Path, folder: Path) -> float:
    mnist, random = np.load(MNIST), np.random.default_rng(0)
    digits, labels = mnist["x_test"], mnist["y_test"]
    folder.mkdir()
    for number in random.permutation(len(labels))[:CHANGED_DIGITS]:
        content, suffix = as_people_make_it(digits[number], random)
        (folder / f"{labels[number]}-{number}.{suffix}").write_bytes(content)
    rows = json_of("label", folder, "--model", model)
    return float(np.mean([Path(r["name"]).name[0] == r["labels"][0]["label"] for r in rows]))


def measure(work: Path) -> str:
    model, rows = work / "digits.ripemap", []
    for workers, options in ((1, ("--epochs", 3)), (2, ())):
        (report,) = json_of(
            "train", "network", MNIST, "--out", model, "--workers", workers, *options
        )
        seconds = np.median([epoch["seconds"] for epoch in report["epochs"][1:]])
        rows.append((f"`--workers {workers}`", f"{seconds:.1f}"))
    rows.append(("Keras `fit`, with no augmenting", f"{peer_figure('keras_fit', MNIST):.1f}"))
    return (
        f"{table(('LeNet-5', 'Seconds an epoch'), rows)}\n\n"
        f"With two workers it is right for {report['accuracy']:.2%} of the test set, and through "
        f"`label` for {changed_accuracy(model, work / 'changed'):.1%} of the changed digits."
    )
