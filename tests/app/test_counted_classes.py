"""What a detector counts, chosen from its data's classes and the options."""

import pytest

from ripemap_app.training.counts import choose, counts_of
from ripemap_common.errors import RipemapError

FRUIT_CLASSES = """apple, Plums, orange, Cherries, fruit, GreenApple, apple_ripe, apple-v2, Äpfel,
maçã, Pink Lady, Red Delicious, gala_apple, ripe|unripe, apple|rotten apple"""


OTHER_CLASSES = """blossom, trunk, apple blossom, orange tree, cherry picker, fruit fly,
fallen apple, rotten apple, apple scab, pineapple weed, not apple, 花"""


@pytest.mark.parametrize(
    ("names", "counts", "left_out"),
    [
        *((name.strip(), "fruit", "") for name in FRUIT_CLASSES.split(",")),
        *((name.strip(), name.strip(), "") for name in OTHER_CLASSES.split(",")),
        *((name, None, "") for name in ("0", "object", "class_1|class_2", "", "red")),
        ("Flower|bud", "bud or flower", ""),
        ("apple|trunk|apple_flower|fallen apple", "fruit", "trunk|apple_flower|fallen apple"),
    ],
)
def test_the_classes_say_what_is_counted(names, counts, left_out):
    names = set(names.split("|"))
    assert choose(names, None, ()) == (counts, names - set(left_out.split("|") if left_out else ()))


def test_the_options_overrule_the_classes():
    mixed = {"apple", "Blossoms", "trunk"}
    assert choose(mixed, "blossom", ()) == ("blossom", {"Blossoms"})
    assert choose(mixed, None, ["trunk"]) == ("trunk", {"trunk"})
    assert choose(mixed, None, ["apple", "trunk"]).counts == "apple or trunk"
    assert choose(mixed, "fruit", ()) == ("fruit", {"apple"})
    assert choose({"omena"}, counts_of("Apples"), ()) == ("fruit", {"omena"})
    assert choose({"apple"}, "decoy", ()) == ("decoy", {"apple"})
    assert choose({"apple", "1"}, "fruit", ()) == ("fruit", {"apple", "1"})
    with pytest.raises(RipemapError, match='nothing says what those of "1" are'):
        choose({"apple", "1"}, None, ())
    with pytest.raises(RipemapError, match="--counts flower: no class has that name"):
        choose(mixed, "flower", ())
    with pytest.raises(RipemapError, match="--class pear: no box has it"):
        choose(mixed, None, ["pear"])
    with pytest.raises(RipemapError, match="--counts"):
        counts_of(" ")
