"""Tell from the names of a data set's classes what a detector that learns them will count."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple
from unicodedata import combining, normalize

from ripemap_atlas.orchard.varieties import read_varieties
from ripemap_common.errors import RipemapError
from ripemap_vision.model_file import FRUIT, LONGEST_COUNTS


def _word_set(text: str) -> set[str]:
    """The words, each also in the plural."""
    words = text.split()
    plurals = (form for w in words for form in (f"{w}s", f"{w}es", re.sub("y$", "ies", w)))
    return {*words, *plurals}


FRUITS = _word_set(
    """fruit fruitlet apple pear quince plum prune damson peach nectarine apricot cherry orange
    lemon lime mandarin tangerine clementine grapefruit pomelo citrus mango avocado persimmon kaki
    pomegranate fig kiwi kiwifruit olive guava papaya lychee litchi loquat almond walnut pistachio
    hazelnut grape berry strawberry blueberry raspberry tomato
    apfel frucht birne pflaume kirsche appel peer pomme poire cerise manzana pera ciruela naranja
    fruta fruto mela mele maca laranja"""
)
# Beside a fruit's name, these still mean the whole crop.
LOOKS = _word_set(
    """red green yellow golden dark light small medium large big visible occluded hidden partial
    partially half semi fully whole healthy good normal fresh"""
)
RIPENESS = _word_set("ripe unripe overripe ripening ripened mature immature")
# These mean a part of the crop, which must not be taken for all of it.
FAULTS = _word_set(
    "bad rotten damaged diseased infected bruised cracked sunburn sunburnt defect defective"
)
OFF_THE_TREE = _word_set("fallen dropped drop windfall ground picked harvested")
NOT_FRUITS = _word_set(
    "blossom flower bloom bud tree trunk branch leaf leaves flor fleur no non not"
)
PLACEHOLDERS = _word_set("object obj class cls item label thing target default category unknown")
Kind = Literal["fruit", "faulty fruit", "nameless", "other"]


class Choice(NamedTuple):
    counts: str | None
    """None if nothing tells."""
    classes: set[str]
    """Those whose boxes are learnt."""


def kind_of(name: str) -> Kind:
    """Say what a class's name stands for. The last noun tells, as in "cherry picker"."""
    plain = "".join(char for char in normalize("NFKD", name) if not combining(char))
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", plain).casefold()
    words = [word for word in re.findall(r"[^\W\d_]+", spaced) if word not in PLACEHOLDERS]
    if not NOT_FRUITS.isdisjoint(words) or not OFF_THE_TREE.isdisjoint(words):
        return "other"
    # Letters such as those of "apple_v2" or "class A" say nothing.
    words = [word for word in words if len(word) > 2 or not word.isascii()]
    nouns = [word for word in words if word not in LOOKS | RIPENESS | FAULTS]
    if nouns:
        variety = " ".join(word for word in words if word not in FRUITS | RIPENESS | FAULTS)
        if nouns[-1] not in FRUITS and not read_varieties().exact_rule(variety):
            return "other"
    elif (RIPENESS | FAULTS).isdisjoint(words):
        return "nameless"
    return "fruit" if FAULTS.isdisjoint(words) else "faulty fruit"


def counts_of(text: str) -> str:
    """Turn what was typed after `--counts` into what a model's card holds."""
    counts = " ".join(text.casefold().split())
    if not 0 < len(counts) <= LONGEST_COUNTS or not counts.isprintable():
        raise RipemapError(
            f"--counts: give a name of 1 to {LONGEST_COUNTS} letters, such as fruit or blossom"
        )
    return FRUIT if counts in FRUITS else counts


def choose(names: Collection[str], counts: str | None, wanted: Sequence[str]) -> Choice:
    """Choose the classes to learn, and what they count as, unless `wanted` and `counts` say.

    A detector has one class, so a trunk that it learnt beside apples would count as an apple.
    """
    if missing := [name for name in wanted if name not in names]:
        raise RipemapError(f"--class {missing[0]}: no box has it; the classes are {listed(names)}")
    kinds = {name: kind_of(name) for name in wanted or names}

    def those(*chosen: Kind) -> set[str]:
        return {name for name, kind in kinds.items() if kind in chosen}

    if wanted:
        classes = set(wanted)
    elif counts not in (None, FRUIT):
        classes = {name for name in names if _label(name) in (counts, f"{counts}s", counts[:-1])}
        if not classes and len(names) > 1 and those("fruit", "other"):
            raise RipemapError(
                f"--counts {counts}: no class has that name, so name those to learn with --class; "
                f"the classes are {listed(names)}"
            )
    elif those("fruit"):
        if those("nameless") and not counts:
            raise RipemapError(
                f"the boxes of {listed(those('fruit'))} are fruit, but nothing says what those of "
                f"{listed(those('nameless'))} are; give --counts fruit if they are fruit too, or "
                "name the classes to learn with --class"
            )
        classes = those("fruit", "faulty fruit", "nameless")
    else:
        classes = set(names)
    classes = classes or set(names)
    if counts:
        return Choice(counts, classes)
    if those("fruit") and not classes & those("other"):
        return Choice(FRUIT, classes)
    labels = sorted({_label(name) for name in classes - those("nameless")})
    return Choice(" or ".join(labels)[:LONGEST_COUNTS] or None, classes)


def describe(choice: Choice, names: Collection[str]) -> str:
    """Say what was chosen, while there is still time to stop and choose otherwise."""
    said = f"The detector learns the boxes of {listed(choice.classes)}."
    if left_out := set(names) - choice.classes:
        said += f" It leaves out those of {listed(left_out)}; --class chooses otherwise."
    if choice.counts is None:
        return f"{said} Nothing says what they are; say it with --counts, such as --counts fruit."
    if choice.counts == FRUIT:
        return f"{said} It counts fruit; if they are something else, say what with --counts."
    return f'{said} It counts "{choice.counts}", not fruit; if that is wrong, give --counts fruit.'


def _label(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def listed(names: Collection[str]) -> str:
    """Name the first few classes."""
    return ", ".join(f'"{name}"' for name in sorted(names)[:12]) + " and more" * (len(names) > 12)
