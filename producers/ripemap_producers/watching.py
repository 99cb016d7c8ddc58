"""Follow folders or buckets, and send each photo once it is whole, whatever the link does."""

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
# Looking takes no more than this share of the time, however many files there are.
LISTING_SHARE = 0.1
# How long a file must have stayed the same: any file, one whose later parts or whose pose have
# not come, and one that its camera never finished.
STILL_S, LATE_PARTS_S, LATE_POSE_S, ABANDONED_S = 1.0, 30.0, 8.0, 600.0
# A camera may write a raw file first, and its JPEG after it.
LATE_JPEG_S = 5.0
LONGEST_TIMEOUT_S, LONGEST_RETRY_S = 3600, 30.0
M_MMAP_THRESHOLD = -3


def _return_freed_memory() -> None:
    """Left to itself, glibc keeps photo-sized buffers, and a drone's memory is small."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**17)


class _Seen(NamedTuple):
    entry: SourceFile
    since: float
    still_for_s: float


class Watcher:
    def __init__(
        self,
        sources: Sequence[str],
        envelope_builder: EnvelopeBuilder,
        message_builder: MessageBuilder,
        journal: Journal,
        say: Callable[[str], None],
    ) -> None:
        self._sources, self._describer, self._message_builder = (
            sources,
            envelope_builder,
            message_builder,
        )
        self._journal, self._say = journal, say
        self._waiting: dict[str, _Seen] = {}
        # Not in the journal, so that they are tried again at the next start.
        self._refused: dict[str, str] = {}
        self._troubles: dict[str, str] = {}
        self._without_jpeg_since: dict[str, float] = {}

    def deliveries(self, connect: Callable[[], Topic]) -> Iterator[Envelope]:
        """Without end."""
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
                self._note("link", f"Waiting, for as long as it takes: {error}")
                # A link so thin that one photo outlasts the timeout must get it through too.
                timeout_s = min(timeout_s * (1.5 if error.timed_out else 1), LONGEST_TIMEOUT_S)
                time.sleep(RETRY_S)

    def _note(self, about: str, trouble: str) -> None:
        if about not in self._troubles:
            self._say(trouble)
        self._troubles[about] = trouble

    def _follow(self, producer: PhotoProducer, destination: str) -> Iterator[Envelope]:
        sent = self._journal.sent_to(destination)
        poll_s = BUCKET_POLL_S if any(map(is_url, self._sources)) else FOLDER_POLL_S
        while True:
            started = time.monotonic()
            due = self._look(sent)
            pause_s = max(poll_s, (time.monotonic() - started) / LISTING_SHARE)
            for seen in due:
                try:
                    envelope = self._send_if_ready(seen, producer)
                except UnreadableError as error:
                    self._put_off(seen, error)
                    if error.with_its_folder:
                        break
                    continue
                if envelope is None:
                    continue
                self._troubles.pop(seen.entry.url, None)
                if self._troubles.pop("link", None):
                    self._say("The link is back.")
                if envelope.problem:
                    self._refused[seen.entry.url] = seen.entry.version
                else:
                    self._journal.add(destination, seen.entry)
                    sent[seen.entry.url] = seen.entry.version
                yield envelope
            time.sleep(max(0.0, started + pause_s - time.monotonic()))

    def _send_if_ready(self, seen: _Seen, producer: PhotoProducer) -> Envelope | None:
        if not (ready := self._if_ready(seen)):
            return None
        try:
            # One at a time, so that a broken link wastes at most one photo's upload.
            (envelope,) = producer.deliver([self._message_builder.build(*ready)])
        except TooLargeError as error:
            self._say(f"{seen.entry.name} waits until the next start: {error}")
            self._refused[seen.entry.url] = seen.entry.version
            return None
        return envelope

    def _put_off(self, seen: _Seen, error: UnreadableError) -> None:
        """Try a file that could not be read again later, and ever less often."""
        self._note(seen.entry.url, f"Waiting: {seen.entry.name}: {error}")
        waited_s = time.monotonic() - seen.since
        self._waiting[seen.entry.url] = seen._replace(
            still_for_s=waited_s + min(waited_s, LONGEST_RETRY_S)
        )

    def _look(self, sent: dict[str, str]) -> list[_Seen]:
        """The unsent files that have stayed the same for long enough."""
        before, self._waiting, now = self._waiting, {}, time.monotonic()
        entries = [entry for source in self._sources for entry in self._list(source)]
        self._name_skipped(without_jpeg(entries), now)
        for entry in entries:
            if is_unread(entry):
                continue
            if entry.version not in (sent.get(url := entry.url), self._refused.get(url)):
                known = url in before and before[url].entry == entry
                self._waiting[url] = before[url] if known else _Seen(entry, now, STILL_S)
        return [seen for seen in self._waiting.values() if now - seen.since >= seen.still_for_s]

    def _name_skipped(self, entries: list[SourceFile], now: float) -> None:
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
            self._note(source, f"Waiting: {error}")
            return []
        self._troubles.pop(source, None)
        unlisted = [f"Waiting: {name}: {cause}" for name, cause in listing.unlisted.items()]
        for notice in unlisted + listing.broken_links:
            self._note(notice, notice)
        return listing.entries

    def _if_ready(self, seen: _Seen) -> tuple[OutgoingPhoto, bytes | None] | None:
        shot, jpeg, problem = self._describer.outgoing_photo(seen.entry), None, None
        try:
            jpeg = shot.read()
            if not has_its_end(jpeg):
                problem = "cut off, or not a JPEG: its writer never finished it"
        except BadPhotoError as error:
            problem = str(error)
        if problem or jpeg is None:
            patience_s = ABANDONED_S
            shot = shot._replace(envelope=shot.envelope.model_copy(update={"problem": problem}))
        elif not has_all_its_parts(jpeg):
            patience_s = LATE_PARTS_S
        else:
            patience_s = LATE_POSE_S if shot.envelope.problem else STILL_S
        if seen.entry.has_changed():
            return None
        if time.monotonic() - seen.since < patience_s:
            again_s = time.monotonic() - seen.since + (patience_s if problem else STILL_S)
            self._waiting[seen.entry.url] = seen._replace(still_for_s=min(again_s, patience_s))
            return None
        return shot, jpeg
