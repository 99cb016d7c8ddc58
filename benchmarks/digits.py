"""Train LeNet-5 on MNIST, and measure the time of an epoch and its accuracy."""

from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, json_of, peer_figure, table
from tests.support.data_sets import varied_digit

MNIST = DATA / "mnist" / "mnist.npz"
CHANGED_DIGITS = 2000


def changed_accuracy(model: Path, folder: Path) -> float:
    """Give the share of test digits that `label` reads rightly after `varied_digit`."""
    mnist, random = np.load(MNIST), np.random.default_rng(0)
    digits, labels = mnist["x_test"], mnist["y_test"]
    folder.mkdir()
    for number in random.permutation(len(labels))[:CHANGED_DIGITS]:
        content, suffix = varied_digit(digits[number], random)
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
