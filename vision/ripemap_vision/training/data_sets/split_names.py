"""Tell a file's split (training, validation or test) from the words in its path."""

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
    """Give the split that a path names, or "train" if it names none.

    >>> [split_of(PurePath(p)) for p in ("obj_Validation_data", "instances_test2017.json", "a")]
    ['val', 'test', 'train']
    """
    words = re.findall("[a-z]+", str(path).lower())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), "train")
