"""Send photos in the background, never far ahead of the atlas."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing

from ripemap_producers.delivery import Message, PhotoProducer
from ripemap_producers.topic import Topic
from ripemap_producers.unsent import Unsent


class BackgroundSender:
    """Sends messages on a thread of its own, and no more of them than `allow` has said.

    This back-pressure keeps a large folder from being copied onto the broker's disk all at once.
    """

    def __init__(self, messages: Iterable[Message], topic: Topic, unsent: Unsent) -> None:
        self.sent = 0
        self._unsent, self._too_large = unsent, 0
        self._allowed = 0
        self._changed = threading.Condition()
        self._outcome: Future[None] = Future()
        threading.Thread(target=self._send, args=(messages, topic), daemon=True).start()

    def allow(self, total: int) -> None:
        """Let it go on until this many in all have been sent."""
        with self._changed:
            self._allowed = total
            self._changed.notify()

    def is_done(self) -> bool:
        """Say whether all are sent. Raises the error that stopped the sending, if any."""
        return self._outcome.done() and self._outcome.result() is None

    def _send(self, messages: Iterable[Message], topic: Topic) -> None:
        try:
            with closing(PhotoProducer(topic)) as producer:
                for _ in producer.deliver(self._as_allowed(messages), self._leave_out):
                    self.sent += 1
            self._outcome.set_result(None)
        except Exception as error:
            self._outcome.set_exception(error)

    def _leave_out(self, name: str | None, cause: str) -> None:
        self._unsent.add(name, cause)
        self._too_large += 1

    def _as_allowed(self, messages: Iterable[Message]) -> Iterator[Message]:
        for number, message in enumerate(messages):
            with self._changed:
                while number - self._too_large >= self._allowed:
                    self._changed.wait()
            yield message
