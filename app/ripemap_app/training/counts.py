"""Tell from the names of a data set's classes what a detector that learns them will count."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from unicodedata import combining, normalize

from ripemap_atlas.orchard.varieties import read_varieties
from ripemap_common.errors import RipemapError
from ripemap_schemas.examined import FRUIT
from ripemap_vision.model_file import LONGEST_COUNTS, read_model, write_model


def _word_set(text: str) -> set[str]:
    """Give the words of a text, each also in the plural."""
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


class ClassChoice(NamedTuple):
    """What a detector will learn, and what it will say that it counts."""

    counts: str | None
    """None if neither the user nor the classes' names say."""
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


def save_counts(file: Path, text: str) -> None:
    """Write into a detector's file what it counts."""
    model = read_model(file)
    if model.card.kind != "detector":
        raise RipemapError(f"{file}: is a classifier, and only a detector counts")
    if model.is_built_in_detector:
        raise RipemapError(f"{file}: is the built-in detector, which counts fruit")
    counts = counts_of(text)
    card = model.card.model_copy(update={"counts": counts, "labels": [counts]})
    write_model(file.resolve(), model._replace(card=card))


def choose(names: Collection[str], counts: str | None, wanted: Sequence[str]) -> ClassChoice:
    """Choose the classes to learn, and what they count as, unless `wanted` and `counts` say.

    A detector has one class, so a trunk that it learnt beside apples would count as an apple.
    """
    if missing := [name for name in wanted if name not in names]:
        raise RipemapError(f"--class {missing[0]}: no box has it; the classes are {_listed(names)}")
    kinds = {name: kind_of(name) for name in wanted or names}

    def of_kind(*chosen: Kind) -> set[str]:
        return {name for name, kind in kinds.items() if kind in chosen}

    if wanted:
        classes = set(wanted)
    elif counts not in (None, FRUIT):
        classes = {name for name in names if _label(name) in (counts, f"{counts}s", counts[:-1])}
        if not classes and len(names) > 1 and of_kind("fruit", "other"):
            raise RipemapError(
                f"--counts {counts}: no class has that name, so name those to learn with --class; "
                f"the classes are {_listed(names)}"
            )
    elif of_kind("fruit"):
        if of_kind("nameless") and not counts:
            raise RipemapError(
                f"the boxes of {_listed(of_kind('fruit'))} are fruit, but nothing says what those "
                f"of {_listed(of_kind('nameless'))} are; give --counts fruit if they are fruit "
                "too, or name the classes to learn with --class"
            )
        classes = of_kind("fruit", "faulty fruit", "nameless")
    else:
        classes = set(names)
    classes = classes or set(names)
    if counts:
        return ClassChoice(counts, classes)
    if of_kind("fruit") and not classes & of_kind("other"):
        return ClassChoice(FRUIT, classes)
    labels = sorted({_label(name) for name in classes - of_kind("nameless")})
    return ClassChoice(" or ".join(labels)[:LONGEST_COUNTS] or None, classes)


def describe(choice: ClassChoice, names: Collection[str]) -> str:
    """Say what was chosen, while there is still time to stop and choose otherwise."""
    said = f"The detector learns the boxes of {_listed(choice.classes)}."
    if left_out := set(names) - choice.classes:
        said += f" It leaves out those of {_listed(left_out)}; --class chooses otherwise."
    if choice.counts is None:
        return f"{said} Nothing says what they are; say it with --counts, such as --counts fruit."
    if choice.counts == FRUIT:
        return f"{said} It counts fruit; if they are something else, say what with --counts."
    return f'{said} It counts "{choice.counts}", not fruit; if that is wrong, give --counts fruit.'


def _label(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _listed(names: Collection[str]) -> str:
    """Name the first few classes."""
    return ", ".join(f'"{name}"' for name in sorted(names)[:12]) + " and more" * (len(names) > 12)
