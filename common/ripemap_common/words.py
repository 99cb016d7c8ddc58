"""Help to write the sentences that users read."""


def counted(number: int, noun: str) -> str:
    """Give a number with its noun.

    >>> counted(1, "tree"), counted(1200, "tree")
    ('1 tree', '1,200 trees')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
