"""Account for the photos that were not sent, though nothing is known to be wrong with them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ripemap_common.errors import RipemapError
from ripemap_producers.delivery import Message
from ripemap_producers.file_access import UnreadableError
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import OutgoingPhoto
from ripemap_producers.source_files import some_names
from ripemap_producers.timetable import Timetable

GO_ON = (
    "Nothing is lost or rejected for this. Put that right, and give the same command again: "
    "what is already stored counts once."
)
MOST_CAUSES = 5


class Unsent:
    """Collects the photos that could not be sent, while the others go on.

    `check` then ends the command with one message about them all.
    """

    def __init__(self) -> None:
        self._names_by_cause: dict[str, list[str]] = defaultdict(list)
        self._lost_folders: dict[str, str] = {}

    def __len__(self) -> int:
        return sum(map(len, self._names_by_cause.values()))

    def add(self, name: str | None, cause: str) -> None:
        self._names_by_cause[cause].append(name or "a photo")

    def within_reach(self, timetable: Timetable) -> Iterator[tuple[float, OutgoingPhoto]]:
        """Leave out what is known to be unreadable, so that a replay does not wait for it."""
        for due_s, photo in timetable:
            if cause := photo.failure or self._lost_folders.get(_folder_of(photo)):
                self.add(photo.envelope.name, str(cause))
            else:
                yield due_s, photo

    def messages_of(
        self, photos: Iterable[OutgoingPhoto], message_builder: MessageBuilder
    ) -> Iterator[Message]:
        """Build a message for each photo that can be read, and note the others."""
        for photo in photos:
            try:
                yield message_builder.build(photo)
            except UnreadableError as error:
                self.add(photo.envelope.name, str(error))
                if error.with_its_folder:
                    self._lost_folders[_folder_of(photo)] = str(error)

    def check(self) -> None:
        """Raise one error that names the unsent photos by cause, if there are any."""
        if count := len(self):
            causes = sorted(self._names_by_cause.items(), key=lambda each: -len(each[1]))
            listed = [f"{some_names(names)}: {cause}." for cause, names in causes[:MOST_CAUSES]]
            if others := [name for _, names in causes[MOST_CAUSES:] for name in names]:
                listed.append(f"{some_names(others)}: for other reasons.")
            raise RipemapError(f"{count:,} not sent. {' '.join(listed)} {GO_ON}")


def _folder_of(photo: OutgoingPhoto) -> str:
    return os.path.split(photo.envelope.name or "")[0]
