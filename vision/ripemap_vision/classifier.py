"""The top labels of a whole picture."""

import numpy as np

from ripemap_schemas.evidence import Label
from ripemap_vision.model_file import ModelFile
from ripemap_vision.picture import Picture

TOP_LABELS = 5


class Classifier:
    """Runs a graph that takes RGB values of 0 to 255 and gives probabilities."""

    def __init__(self, model: ModelFile) -> None:
        self.card, self.version = model.card, model.version
        self._interpreter = model.interpreter()
        self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        (self._output,) = self._interpreter.get_output_details()

    def label(self, picture: Picture) -> list[Label]:
        _, height, width, _ = self._input["shape"]
        self._interpreter.tensor(self._input["index"])()[0] = picture.resized(width, height)
        self._interpreter.invoke()
        scores = self._interpreter.get_tensor(self._output["index"])[0]
        return [
            Label(index=int(index), label=self.card.labels[index], score=float(scores[index]))
            for index in np.argsort(-scores, kind="stable")[:TOP_LABELS]
        ]
