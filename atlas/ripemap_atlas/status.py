"""From fruit and colour to a word for the grower."""

from ripemap_atlas.varieties import Rule

STATUSES = ("ready", "nearly", "not_ready", "no_fruit", "unclear", "not_seen")
# Even a bare tree gets a stray detection or two.
FEWEST_FRUIT = 4.0
COLOUR_CANNOT_TELL = "colour cannot tell for this variety"
NOT_COUNTED = "not seen finely or fully enough to count"


def status_of(fruit: float, ripe_share: float | None, rule: Rule) -> str:
    """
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
