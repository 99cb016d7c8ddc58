"""Model files that can be read, but whose models do not work."""

from ripemap_vision.model_file import FRUIT_MODEL, ModelCard, ModelFile, read_model, write_model


def failing_classifier(path):
    """Write a classifier that loads, and then fails on every picture: its graph is a detector's."""
    card = ModelCard(kind="classifier", name="broken", labels=["a"])
    write_model(path, ModelFile(card, read_model(FRUIT_MODEL).graph))
    return path


def unloadable_detector(path):
    """Write a detector whose graph cannot be loaded."""
    write_model(path, read_model(FRUIT_MODEL)._replace(graph=b"no graph"))
    return path
