"""Watch folders or buckets, and send each new photo once it is whole, through any outage."""

import ctypes
import math
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from ripemap_common.errors import BadPhotoError, RipemapError, UnreachableError
from ripemap_common.files import JPEG_SUFFIXES, UNREAD_SUFFIXES
from ripemap_producers.delivery import FIRST_TIMEOUT_S, PhotoProducer, TooLargeError
from ripemap_producers.file_access import UnreadableError
from ripemap_producers.journal import Journal
from ripemap_producers.jpeg_completeness import has_all_its_parts, has_its_end
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.other_formats import is_unread, skipped_notice, without_jpeg
from ripemap_producers.outgoing import EnvelopeBuilder, OutgoingPhoto
from ripemap_producers.source_files import SourceFile, list_source
from ripemap_producers.topic import Topic
from ripemap_producers.urls import is_url
from ripemap_schemas.envelope import Envelope

FOLDER_POLL_S, BUCKET_POLL_S, RETRY_S = 0.3, 3.0, 2.0
# Listing takes no more than this share of the time, however many files there are.
LISTING_SHARE = 0.1
# How long a file must have stayed the same before it is sent: any file, one whose later parts are
# missing, one whose pose is missing, and one that its camera never finished. All are judgements.
STILL_S, LATE_PARTS_S, LATE_POSE_S, ABANDONED_S = 1.0, 30.0, 8.0, 600.0
# A camera may write a raw file first, and its JPEG after it.
LATE_JPEG_S = 5.0
LONGEST_TIMEOUT_S, LONGEST_RETRY_S = 3600, 30.0
M_MMAP_THRESHOLD = -3


def _return_freed_memory() -> None:
    """Make glibc give large buffers back to the system as soon as they are freed.

    Left to itself it keeps photo-sized buffers, and a drone's memory is small.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**17)


class _WaitingFile(NamedTuple):
    """An unsent file, when it last changed, and how long after that it is next tried."""

    entry: SourceFile
    since: float
    still_for_s: float


class Watcher:
    """Polls its sources, and sends each photo that the journal does not list.

    `say` is given each notice for the user, such as that the link is down.
    """

    def __init__(
        self,
        sources: Sequence[str],
        envelope_builder: EnvelopeBuilder,
        message_builder: MessageBuilder,
        journal: Journal,
        say: Callable[[str], None],
    ) -> None:
        self._sources = sources
        self._envelope_builder, self._message_builder = envelope_builder, message_builder
        self._journal, self._say = journal, say
        self._waiting: dict[str, _WaitingFile] = {}
        # Not in the journal, so that they are tried again at the next start.
        self._refused: dict[str, str] = {}
        self._troubles: dict[str, str] = {}
        self._without_jpeg_since: dict[str, float] = {}

    def deliveries(self, connect: Callable[[], Topic]) -> Iterator[Envelope]:
        """Send photos as they appear, and yield each one's envelope once it is acknowledged.

        It never ends: when the link drops, it calls `connect` again until that works.
        """
        _return_freed_memory()
        timeout_s = FIRST_TIMEOUT_S
        while True:
            try:
                with (
                    closing(connect()) as topic,
                    closing(PhotoProducer(topic, timeout_s)) as producer,
                ):
                    shrunk = " shrunk" * bool(self._message_builder.shrink_for_mm)
                    yield from self._follow(producer, topic.identity + shrunk)
            except UnreachableError as error:
                self._say_once("link", f"Waiting, for as long as it takes: {error}")
                # A link so slow that one photo outlasts the timeout must get it through too.
                timeout_s = min(timeout_s * (1.5 if error.timed_out else 1), LONGEST_TIMEOUT_S)
                time.sleep(RETRY_S)

    def _say_once(self, about: str, trouble: str) -> None:
        """Report a trouble, unless one about the same thing is already known."""
        if about not in self._troubles:
            self._say(trouble)
        self._troubles[about] = trouble

    def _follow(self, producer: PhotoProducer, destination: str) -> Iterator[Envelope]:
        sent = self._journal.sent_to(destination)
        poll_s = BUCKET_POLL_S if any(map(is_url, self._sources)) else FOLDER_POLL_S
        while True:
            started = time.monotonic()
            due = self._files_due(sent)
            pause_s = max(poll_s, (time.monotonic() - started) / LISTING_SHARE)
            for waiting in due:
                try:
                    envelope = self._send_if_ready(waiting, producer)
                except UnreadableError as error:
                    self._retry_later(waiting, error)
                    if error.with_its_folder:
                        break
                    continue
                if envelope is None:
                    continue
                self._troubles.pop(waiting.entry.url, None)
                if self._troubles.pop("link", None):
                    self._say("The link is back.")
                if envelope.problem:
                    self._refused[waiting.entry.url] = waiting.entry.version
                else:
                    self._journal.add(destination, waiting.entry)
                    sent[waiting.entry.url] = waiting.entry.version
                yield envelope
            time.sleep(max(0.0, started + pause_s - time.monotonic()))

    def _send_if_ready(self, waiting: _WaitingFile, producer: PhotoProducer) -> Envelope | None:
        if not (ready := self._read_if_ready(waiting)):
            return None
        try:
            # One at a time, so that a broken link wastes at most one photo's upload.
            (envelope,) = producer.deliver([self._message_builder.build(*ready)])
        except TooLargeError as error:
            self._say(f"{waiting.entry.name} waits until the next start: {error}")
            self._refused[waiting.entry.url] = waiting.entry.version
            return None
        return envelope

    def _retry_later(self, waiting: _WaitingFile, error: UnreadableError) -> None:
        """Try a file that could not be read again later, and ever less often."""
        self._say_once(waiting.entry.url, f"Waiting: {waiting.entry.name}: {error}")
        waited_s = time.monotonic() - waiting.since
        self._waiting[waiting.entry.url] = waiting._replace(
            still_for_s=waited_s + min(waited_s, LONGEST_RETRY_S)
        )

    def _files_due(self, sent: dict[str, str]) -> list[_WaitingFile]:
        """List the sources, and give the unsent files that have stayed the same long enough."""
        before, self._waiting, now = self._waiting, {}, time.monotonic()
        entries = [entry for source in self._sources for entry in self._list(source)]
        self._report_skipped(without_jpeg(entries), now)
        for entry in entries:
            if is_unread(entry):
                continue
            if entry.version not in (sent.get(url := entry.url), self._refused.get(url)):
                known = url in before and before[url].entry == entry
                self._waiting[url] = before[url] if known else _WaitingFile(entry, now, STILL_S)
        return [
            waiting
            for waiting in self._waiting.values()
            if now - waiting.since >= waiting.still_for_s
        ]

    def _report_skipped(self, entries: list[SourceFile], now: float) -> None:
        """Name each HEIC or raw file once, when it is clear that no JPEG will follow it."""
        since = {entry.url: self._without_jpeg_since.get(entry.url, now) for entry in entries}
        if due := [entry for entry in entries if now - since[entry.url] >= LATE_JPEG_S]:
            self._say(skipped_notice(due))
        self._without_jpeg_since = since | {entry.url: math.inf for entry in due}

    def _list(self, source: str) -> list[SourceFile]:
        try:
            listing = list_source(source, JPEG_SUFFIXES + UNREAD_SUFFIXES)
        except RipemapError as error:
            # A card may be mounted later, or taken out for a while.
            self._say_once(source, f"Waiting: {error}")
            return []
        self._troubles.pop(source, None)
        unlisted = [f"Waiting: {name}: {cause}" for name, cause in listing.unlisted.items()]
        for notice in unlisted + listing.broken_links:
            self._say_once(notice, notice)
        return listing.entries

    def _read_if_ready(self, waiting: _WaitingFile) -> tuple[OutgoingPhoto, bytes | None] | None:
        """Give a photo and its bytes, or None if it should wait for its end or its pose."""
        photo, jpeg, problem = self._envelope_builder.outgoing_photo(waiting.entry), None, None
        try:
            jpeg = photo.read()
            if not has_its_end(jpeg):
                problem = "cut off, or not a JPEG: its writer never finished it"
        except BadPhotoError as error:
            problem = str(error)
        if problem or jpeg is None:
            patience_s = ABANDONED_S
            photo = photo._replace(envelope=photo.envelope.model_copy(update={"problem": problem}))
        elif not has_all_its_parts(jpeg):
            patience_s = LATE_PARTS_S
        else:
            patience_s = LATE_POSE_S if photo.envelope.problem else STILL_S
        if waiting.entry.has_changed():
            return None
        if time.monotonic() - waiting.since < patience_s:
            again_s = time.monotonic() - waiting.since + (patience_s if problem else STILL_S)
            self._waiting[waiting.entry.url] = waiting._replace(
                still_for_s=min(again_s, patience_s)
            )
            return None
        return photo, jpeg
