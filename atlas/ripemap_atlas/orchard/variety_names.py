"""Find varieties among the words of a name, such as "Block B - Granny Smith"."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from unicodedata import normalize

LONGEST_NAME_WORDS = 6
WORD = re.compile(r"[^\W\d_]+|\d+")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


COLOURS = word_set("red bicolour yellow green")
STREETS = word_set("road rd street lane ln avenue ave drive way highway hwy boulevard blvd strasse")
PLACES = STREETS | word_set(
    "farm farms ranch orchard orchards estate creek river lake hill hills valley ridge canyon gate "
    "house home place property lease family brothers bros sons centre center room hall park s"
)
# These varieties are also surnames or ordinary words, so the word after them matters.
EVERYDAY_NAMES = word_set(
    "williams bartlett conference empire golden granny cortland jonathan mcintosh spartan jazz "
    "envy opal galaxy aztec cox"
)
HARMLESS_AFTER = word_set(
    "block blocks row rows tree trees apple apples pear pears north south east west old new young "
    "organic and on x bon christ orange"
)
NOT_HERE = re.compile(r"\b(not|no|non|ex|was|former|formerly|near|beside|behind|next to)\W+$")
# A colour word before or after a variety, and the colours of variety that it agrees with.
COLOUR_WORDS = {
    **dict.fromkeys(word_set("red rosso rouge rote roter scarlet crimson"), ("red", "bicolour")),
    **dict.fromkeys(word_set("yellow golden gold"), ("yellow", "green")),
    "green": ("green",),
}


class Mention(NamedTuple):
    """A variety found in a name. It is not certain if a word beside it suggests another meaning."""

    key: str
    text: str
    """The variety as the name spells it."""
    is_certain: bool


def plain(text: str) -> str:
    """Give the text in lower case, without accents or trade marks."""
    letters = normalize("NFKD", re.sub("[™®]", " ", text).casefold())
    return re.sub("[\u0300-\u036f]", "", letters).replace("color", "colour")


def words_of(text: str) -> list[str]:
    """Split a text into its plain words and numbers."""
    return WORD.findall(plain(text))


def mentions(name: str, colours: Mapping[str, str]) -> list[Mention]:
    """Find the varieties in a name, by whole words and longest match.

    `colours` has each variety's colour, under its words run together.

    >>> colours = {"gala": "bicolour", "anjou": "green", "williams": "green"}
    >>> [(m.key, m.is_certain) for m in mentions("Williams Road: Buckeye Gala, Red Anjou", colours)]
    [('gala', True), ('anjou', False)]
    """
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|[_™®]", " ", normalize("NFC", name))
    spans = list(WORD.finditer(text))
    words = [plain(span[0]) for span in spans]

    def beside(left: int, word: int) -> str:
        """Give a word, if no more than a space, hyphen or apostrophe follows that at `left`."""
        if not 0 <= left < len(words) - 1:
            return ""
        gap = text[spans[left].end() : spans[left + 1].start()]
        return words[word] if re.fullmatch(r"['\u2019]?\s*|-", gap) else ""

    found = []
    for start, end, key in _longest_matches(words, colours):
        before, after = beside(start - 1, start - 1), beside(end - 1, end)
        everyday = key in EVERYDAY_NAMES
        if after in (PLACES if everyday else STREETS):
            continue
        if NOT_HERE.search(text[: spans[start].start()].casefold()):
            continue
        odd_word = everyday and len(after) > 1 and after.isalpha() and after not in HARMLESS_AFTER
        other_colour = any(
            colours[key] not in COLOUR_WORDS.get(word, COLOURS) for word in (before, after)
        )
        spelt = text[spans[start].start() : spans[end - 1].end()]
        found.append(Mention(key, spelt, not odd_word and not other_colour))
    return found


def _longest_matches(
    words: list[str], colours: Mapping[str, str]
) -> Iterator[tuple[int, int, str]]:
    """Yield (start, end, key) for each longest run of words that is a variety or its plural."""
    reached = 0
    for start in range(len(words)):
        for end in range(min(len(words), start + LONGEST_NAME_WORDS), max(start, reached), -1):
            joined = "".join(words[start:end])
            singular = joined[:-1] if words[end - 1].endswith("s") and words[end - 1] != "s" else ""
            key = joined if joined in colours else singular
            # A colour's own rule, or one called "2", would match in "Red Barn 2".
            if key in colours and key not in COLOURS and len(key) > 1 and not key.isdecimal():
                yield start, end, key
                reached = end
                break
