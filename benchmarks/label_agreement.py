"""Measure how often int8 Inception V3 gives the same top label as the float Keras model."""

import numpy as np
from safetensors.numpy import load_file

from benchmarks.harness import DATA
from ripemap_app.models import INCEPTION, model_files
from ripemap_common.files import find_pictures
from ripemap_vision import pretrained
from ripemap_vision.classifier import Classifier
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.model_file import read_model
from ripemap_vision.training.networks.inception import SIDE_PX, build_inception


def main() -> None:
    int8 = Classifier(read_model(model_files([INCEPTION], None)[0]))
    network = build_inception(load_file(pretrained.fetch(pretrained.INCEPTION, None)))
    for name, folders in (
        ("flight and camera photos", [DATA / "flights", DATA / "cameras"]),
        ("validation tiles", sorted(DATA.glob("fruit/*/images/val"))),
    ):
        pictures = [DecodedImage(path.read_bytes()) for path in find_pictures(folders)]
        pixels = np.stack([picture.resized(SIDE_PX, SIDE_PX) for picture in pictures])
        wanted = network.predict(pixels, batch_size=8, verbose=0)["scores"].argmax(axis=1)
        same = sum(wanted == [int8.label(picture)[0].index for picture in pictures])
        print(f"{same} of {len(pictures)} {name}: {same / len(pictures):.1%}")


if __name__ == "__main__":
    main()
