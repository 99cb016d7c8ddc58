"""Score a detector on the held-out pictures of a data set."""

from pathlib import Path

from ripemap_vision.decoding import DecodedImage
from ripemap_vision.detector import Detector
from ripemap_vision.training.data_sets.box_data import BoxedPicture, load_boxes
from ripemap_vision.training.evaluation.box_scoring import count_hits
from ripemap_vision.training.evaluation.scoring import rates


def score_detector(detector: Detector, pictures: list[BoxedPicture]) -> dict[str, float]:
    """Give a detector's precision, recall and F1 over all the pictures."""
    found = [detector.find(DecodedImage.of_pixels(p.pixels), p.usual_fruit_px) for p in pictures]
    hits = sum(count_hits(fruit, p.boxes) for fruit, p in zip(found, pictures, strict=True))
    return rates(hits, sum(map(len, found)), sum(len(p.boxes) for p in pictures))


def validation_pictures(folder: Path) -> list[BoxedPicture]:
    """Load the pictures of a data set that training holds out, with their boxes."""
    return [file.load() for file in load_boxes([folder], None, 0, print).validation]
