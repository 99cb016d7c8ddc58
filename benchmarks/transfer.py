"""Time `train classifier` on ripening against developing apples, beside float Keras."""

import time
from pathlib import Path

from benchmarks.harness import DATA, json_of, peer_figure

APPLES = [DATA.resolve() / "fruit" / name for name in ("apple_developing", "apple_ripening")]
TREE = r"\d+kv\d+r\d+k"


def measure(work: Path) -> str:
    started = time.perf_counter()
    (report,) = json_of("train", "classifier", *APPLES, "--group", TREE, "--out", work / "m")
    ours = time.perf_counter() - started
    peer_figure("keras_transfer", *APPLES)
    peer = time.perf_counter() - started - ours
    return (
        f"`train classifier` takes {ours:.0f} s, and the same pipeline on float Keras "
        f"{peer:.0f} s: {peer / ours:.2f} times.\n"
        f"It is right for {report['accuracy']:.1%} of "
        f"{len(report['predictions'])} tiles of held-out trees."
    )
