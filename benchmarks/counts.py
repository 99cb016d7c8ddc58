"""Score counts and statuses against the simulator's truth, on real fruit pixels."""

import argparse
import io
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import pandas as pd

from benchmarks.harness import DATA, ripemap

ORCHARD = ("--rows", 8, "--trees", 42, "--textures", DATA / "fruit")


def output(*arguments: object) -> io.StringIO:
    """Run a command, and give what it prints as a file."""
    done = subprocess.run(ripemap(*arguments), capture_output=True, text=True, check=True)
    return io.StringIO(done.stdout)


def score(flight: Path, atlas: Path) -> str:
    """Compare an atlas with its flight's truth, before and after calibrating, in one line."""
    truth = pd.read_csv(flight / "truth/trees.csv", index_col="tree_id")
    trees = geopandas.read_file(atlas, layer="trees").set_index("tree_id").loc[truth.index]
    counted, visible = trees.fruit.fillna(0), truth.visible_fruit
    r2 = 1 - ((counted - visible) ** 2).sum() / ((visible - visible.mean()) ** 2).sum()
    before = counted.groupby(truth.block).sum() / visible.groupby(truth.block).sum() - 1
    sheet = pd.read_csv(output("calibrate", "--atlas", atlas), index_col="tree_id")
    sheet.assign(count=truth.fruit).to_csv(flight / "counts.csv")
    crops = pd.read_csv(
        output("calibrate", flight / "counts.csv", "--atlas", atlas, "--csv"), index_col="block"
    )
    after = crops.fruit / truth.fruit.groupby(truth.block).sum() - 1
    errors = [", ".join(f"{error:+.1%}" for error in blocks) for blocks in (before, after)]
    return (
        f"{len(truth)} trees; R² {r2:.3f} about the 1:1 line, {counted.corr(visible) ** 2:.3f} "
        f"fitted; blocks {errors[0]} of visible fruit, and {errors[1]} of the crop once "
        f"calibrated; status right for {(trees.status == truth.status).mean():.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[111, 112, 113])
    for seed in parser.parse_args().seeds:
        with TemporaryDirectory() as scratch:
            flight, atlas = Path(scratch, "flight"), Path(scratch, "atlas.gpkg")
            output("simulate", flight, "--seed", seed, *ORCHARD)
            output(
                "run",
                flight,
                "--atlas",
                atlas,
                "--orchard",
                flight / "orchard.geojson",
                "--model",
                "fruit",
            )
            print(f"Seed {seed} (simulated): {score(flight, atlas)}")


if __name__ == "__main__":
    main()
