"""Give a tree its status, such as ready, from its fruit's number and colour."""

from typing import NamedTuple

from ripemap_atlas.orchard.varieties import Rule
from ripemap_atlas.records import SCALE_UNKNOWN, TreeFigures


class Look(NamedTuple):
    """How a status is drawn. The looks differ in lightness, size and fill, not by hue alone."""

    label: str
    fill: str
    edge: str
    size: float


LOOKS = {
    "ready": Look("Looks ready", "#a81c2a", "#55080f", 1.0),
    "nearly": Look("Nearly ready", "#f2b134", "#8a5d00", 0.85),
    "not_ready": Look("Not ready", "#6fb3b8", "#3c7f86", 0.65),
    "no_fruit": Look("No fruit", "#5b5f58", "#5b5f58", 0.3),
    "unclear": Look("Unclear", "#ffffff", "#5d3fa8", 0.8),
    "picked": Look("Picked", "#d9c3a0", "#6b5636", 0.5),
    "not_seen": Look("Not seen", "#e6e8dc", "#b4b9a9", 0.55),
}
STATUSES = tuple(LOOKS)
# Even a bare tree gets a stray detection or two.
FEWEST_FRUIT = 4.0
# A bare tree's interval ends below this, which allows for a stray detection on each side.
MOST_ON_BARE_TREE = 8.5
COLOUR_CANNOT_TELL = "colour cannot tell for this variety"
NOT_COUNTED = "not seen finely or fully enough to count"
TOO_FEW_TO_JUDGE = "too few fruit were seen to judge it"


def status_of(fruit: float, ripe_share: float | None, rule: Rule) -> str:
    """Judge a tree by how many fruit it shows, and the share of them that is coloured.

    >>> status_of(40, 0.7, Rule(colour="red", ripe_at=0.8))
    'ready'
    >>> status_of(40, None, Rule(colour="green"))
    'unclear'
    """
    if fruit < FEWEST_FRUIT:
        return "no_fruit"
    if rule.ripe_at is None or ripe_share is None:
        return "unclear"
    if ripe_share >= rule.ready_share:
        return "ready"
    return "nearly" if ripe_share >= rule.nearly_share else "not_ready"


def with_status(figures: TreeFigures, rule: Rule) -> TreeFigures:
    """Give a tree's figures the status that its fruit and its variety's rule lead to."""
    if figures.fruit is None:
        return figures._replace(status="unclear", note=NOT_COUNTED)
    fruit = round(figures.fruit, 1)
    ripe_share = None if rule.ripe_at is None else figures.ripe_share
    status = status_of(figures.fruit, ripe_share, rule)
    note = COLOUR_CANNOT_TELL if status == "unclear" else None
    low, high = figures.ripe_share_low, figures.ripe_share_high
    if ripe_share is None or low is None or high is None:
        figures = figures._replace(ripe_share_low=None, ripe_share_high=None)
    elif status in ("ready", "not_ready") and low < rule.nearly_share <= rule.ready_share <= high:
        status, note = "unclear", TOO_FEW_TO_JUDGE
    if status == "no_fruit" and (figures.fruit_high or 0) > MOST_ON_BARE_TREE:
        status, note = "unclear", TOO_FEW_TO_JUDGE
    if fruit < FEWEST_FRUIT and figures.note == SCALE_UNKNOWN:
        status, note = "unclear", SCALE_UNKNOWN
    if figures.sure_of != "tree":
        status = "unclear"
        note = f"its fruit counts in its {figures.sure_of}, as the match is in doubt"
    return figures._replace(fruit=fruit, ripe_share=ripe_share, status=status, note=note)
