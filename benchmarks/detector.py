"""Score the shipped detector and the ripeness measure on real pictures left out of training."""

from collections import defaultdict

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.harness import BRIGHTON, DATA
from ripemap_schemas.fruit_scale import WORKING_FRUIT_PX
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector
from ripemap_vision.model_file import FRUIT_MODEL, read_model
from ripemap_vision.training.data_sets.box_data import BoxedPicture
from ripemap_vision.training.data_sets.yolo import labelled_pictures
from tests.support.detector_scores import score_detector, validation_pictures

APPLES = ("apple_developing", "apple_ripening")
SMALL_PX = 12
NEGATIVES_TRAINED_ON = 9


def shrunk(picture: BoxedPicture) -> BoxedPicture:
    """Shrink a picture and its boxes until its usual fruit is `SMALL_PX` wide."""
    scale = SMALL_PX / picture.usual_fruit_px
    return BoxedPicture(
        DecodedImage.of_pixels(picture.pixels).scaled(scale), picture.boxes * scale, SMALL_PX, ""
    )


def ripeness_by_tree(detector: Detector, name: str) -> list[float]:
    """Give the mean ripeness of the fruit found on each of a data set's held-out trees."""
    found = defaultdict(list)
    for path, _ in labelled_pictures(DATA / "fruit" / name, "val"):
        found[path.name.split("_")[2]] += detector.find(DecodedImage(path.read_bytes()))[
            :, 4
        ].tolist()
    return [float(np.mean(values)) for values in found.values() if values]


def main() -> None:
    detector = Detector(read_model(FRUIT_MODEL))
    sets = {name: validation_pictures(DATA / "fruit" / name) for name in (*APPLES, "pear")}
    sets["all apples"] = sets[APPLES[0]] + sets[APPLES[1]]
    sets[f"all apples at {SMALL_PX} px"] = [shrunk(picture) for picture in sets["all apples"]]
    for name, pictures in sets.items():
        print(name, score_detector(detector, pictures))
    for name in ("all apples", "pear"):
        unsized = [picture._replace(usual_fruit_px=0) for picture in sets[name]]
        print(f"{name}, with no width given", score_detector(detector, unsized))
    bare = [
        DecodedImage(p.read_bytes()) for p in sorted(BRIGHTON.glob("*.JPG"))[NEGATIVES_TRAINED_ON:]
    ]
    false_fruit = sum(len(detector.find(picture, WORKING_FRUIT_PX[0])) for picture in bare)
    print(
        "False fruit per megapixel: "
        f"{false_fruit / sum(p.width * p.height / 1e6 for p in bare):.2f}"
    )
    developing, ripening = (ripeness_by_tree(detector, name) for name in APPLES)
    area = mannwhitneyu(ripening, developing).statistic / len(ripening) / len(developing)
    print(
        f"Ripeness AUC, {len(ripening)} ripening against {len(developing)} developing trees: "
        f"{area:.3f}"
    )


if __name__ == "__main__":
    main()
