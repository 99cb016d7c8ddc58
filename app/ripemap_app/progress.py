"""The interface through which long work reports how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Receives reports of progress, and ignores them. A front end shows them in a subclass."""

    @contextmanager
    def counting(self, title: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Report a step that lasts as long as the block. Gives a function to call with the count.

        Several such steps may be open at once.
        """
        yield lambda done: None

    @contextmanager
    def waiting(self, title: str) -> Iterator[None]:
        """Report a step that lasts as long as the block, and has nothing to count."""
        yield


SILENT = Progress()
