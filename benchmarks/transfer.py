"""`train classifier` on ripening against developing apples, beside float Keras."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import DATA, MACHINE, json_of, peer_figure
from ripemap.models import INCEPTION, model_files

APPLES = [DATA.resolve() / "fruit" / name for name in ("apple_developing", "apple_ripening")]
TREE = r"\d+kv\d+r\d+k"


def main() -> None:
    model_files([INCEPTION], None)
    with TemporaryDirectory() as scratch:
        started = time.perf_counter()
        (report,) = json_of(
            "train", "classifier", *APPLES, "--group", TREE, "--out", Path(scratch, "m")
        )
        ours = time.perf_counter() - started
    peer_figure("keras_transfer", *APPLES)
    peer = time.perf_counter() - started - ours
    print(f"{MACHINE}; accuracy {report['accuracy']:.1%} on {len(report['predictions'])} tiles")
    print(f"Ripemap {ours:.0f} s, float Keras {peer:.0f} s: {peer / ours:.2f} times")


if __name__ == "__main__":
    main()
