"""Which part of a data set a file is in, by the names that people give the parts."""

import re
from pathlib import PurePath
from typing import Literal

Split = Literal["train", "val", "test"]
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_of(path: PurePath) -> Split:
    """
    >>> [split_of(PurePath(p)) for p in ("obj_Validation_data", "instances_test2017.json", "a")]
    ['val', 'test', 'train']
    """
    words = re.findall("[a-z]+", str(path).lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), "train")
