"""Label a whole picture with a classifier, such as Inception V3 or one that a grower trained."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ripemap_schemas.examined import Label
from ripemap_vision.decoding import DecodedImage, Pixels
from ripemap_vision.heads import probabilities
from ripemap_vision.ink import centred_ink
from ripemap_vision.model_file import ModelFile, Preprocessing
from ripemap_vision.runners import Runner, runner_of

TOP_LABELS = 5
# Larger pictures are shrunk to this before their ink is cut out, to save time.
LARGEST_INK_PX = 1200
# The colour histogram has this many bins for each of red, green and blue. It was added with the
# apple tiles of docs/performance.md in view.
COLOUR_LEVELS = 6
COLOUR_FEATURES = COLOUR_LEVELS**3


def preprocess(
    picture: DecodedImage, preprocessing: Preprocessing, shape: tuple[int, ...]
) -> Pixels:
    """Bring a picture to a network's input `shape`, which is (height, width, 1 or 3).

    Training and labelling both call this, so that a network sees the same in each.
    """
    height, width, channels = shape
    if preprocessing == "ink":
        pixels = picture.scaled(min(1, LARGEST_INK_PX / max(picture.width, picture.height)))
        ink = centred_ink(pixels, width, height)
        return ink[..., None].repeat(channels, axis=2)
    pixels = picture.resized(width, height)
    return pixels if channels == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]


class Classifier:
    """A model that labels whole pictures.

    Its graph takes values of 0 to 255. It gives either `scores`, or `features` for a trained head.
    """

    def __init__(self, model: ModelFile, runner: Runner | None = None) -> None:
        self.card, self.version, self._head = model.card, model.version, model.arrays
        self._runner = runner or runner_of(model.graph)

    def _preprocess(self, picture: DecodedImage) -> Pixels:
        return preprocess(picture, self.card.preprocessing, self._runner.shape)

    def features(self, picture: DecodedImage) -> NDArray[np.float32]:
        """Give the graph's features of a picture, followed by its colour histogram.

        Growers grade by colour, which features learnt on ImageNet tell little of.
        """
        return self._features(self._preprocess(picture))

    def _features(self, pixels: Pixels) -> NDArray[np.float32]:
        counts = cv2.calcHist([pixels], [0, 1, 2], None, [COLOUR_LEVELS] * 3, [0, 256] * 3).ravel()
        return np.concatenate(
            [self._runner.run(pixels)["features"], np.sqrt(counts / counts.sum())]
        )

    def scores(self, picture: DecodedImage) -> NDArray[np.floating]:
        """Give the probability of each class, in the order of the card's labels."""
        return self._scores(self._preprocess(picture))

    def _scores(self, pixels: Pixels) -> NDArray[np.floating]:
        if self._head:
            return probabilities(self._head, self._features(pixels))
        return self._runner.run(pixels)["scores"]

    def label(self, picture: DecodedImage) -> list[Label]:
        """Give the most likely labels, best first. A blank page gets none from a model of ink."""
        pixels = self._preprocess(picture)
        if self.card.preprocessing == "ink" and not pixels.any():
            return []
        scores = self._scores(pixels)
        return [
            Label(index=int(index), label=self.card.labels[index], score=float(scores[index]))
            for index in np.argsort(-scores, kind="stable")[:TOP_LABELS]
        ]
