"""Cards that are pulled out, or hold what cannot be read."""

import errno
import io
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from ripemap_common.errors import RipemapError
from ripemap_common.files import find_pictures
from ripemap_producers import watching
from ripemap_producers.flights import plan_sending
from ripemap_producers.journal import Journal
from ripemap_producers.message_builder import MessageBuilder
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.topic import Topic
from ripemap_producers.unsent import Unsent
from ripemap_schemas.kafka_settings import KafkaSettings
from tests.support.commands import ripemap
from tests.support.flight_logs import write_video
from tests.support.photos import jpeg, write_flight


@pytest.fixture
def failing(monkeypatch):
    """Reads of each file in this dictionary fail past that byte, as on a failing card."""
    limits, usual_open = {}, Path.open

    class Failing(io.FileIO):
        def read(self, size=-1):
            if (left := limits.get(Path(self.name).name, 2**30) - self.tell()) <= 0 or (
                size < 0 and Path(self.name).name in limits
            ):
                raise OSError(errno.EIO, "Input/output error")
            return super().read(min(size, left))

    def open_failing(path, mode="r", *arguments, **options):
        return Failing(path) if mode == "rb" else usual_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_failing)
    return limits


def send_all(card, after_listing=lambda: None, after_first=lambda: None):
    """Give the names of what is sent, and the error that ends the sending."""
    timetable, unsent, names = plan_sending([str(card)], EnvelopeBuilder(), 3, False), Unsent(), []
    after_listing()
    outgoing = (photo for _, photo in unsent.within_reach(timetable))
    for message in unsent.messages_of(outgoing, MessageBuilder()):
        assert (message.envelope.problem, bool(message.jpeg)) == (None, True)
        names.append(Path(message.envelope.name).name)
        if len(names) == 1:
            after_first()
    with pytest.raises(RipemapError, match="same command again") as raised:
        unsent.check()
    return names, str(raised.value)


@pytest.mark.parametrize("leaves_its_mount_point", [False, True])
def test_a_pulled_card_sends_no_problem(tmp_path, leaves_its_mount_point):
    card = write_flight(tmp_path / "card", 14)

    def pull():
        shutil.rmtree(card)
        if leaves_its_mount_point:
            card.mkdir()

    sent, error = send_all(card, after_first=pull)
    assert sent == ["DJI_0000.JPG"]
    assert error.startswith("13 not sent")
    assert "DJI_0010.JPG and 3 more: cannot be read: the card was taken out" in error


@pytest.mark.parametrize("when", ["at its first byte", "within its tags", "after the listing"])
def test_one_unreadable_photo_is_named_and_the_others_go(tmp_path, failing, when):
    if when != "after the listing":
        failing["DJI_0001.JPG"] = 40 * (when == "within its tags")
    # A photo whose tags could not be read has no pose from a log, so it waits even if it recovers.
    change = failing.clear if failing else lambda: failing.update({"DJI_0001.JPG": 0})
    sent, error = send_all(write_flight(tmp_path, 3), change)
    assert sent == ["DJI_0000.JPG", "DJI_0002.JPG"]
    assert "DJI_0001.JPG: cannot be read: Input/output error" in error


def test_a_card_pulled_while_it_is_listed(tmp_path, monkeypatch):
    for name in ("100MEDIA", "101MEDIA"):
        write_flight(tmp_path / "card" / name, 1)
    monkeypatch.setattr(
        "ripemap_producers.source_files._version_of", lambda _: shutil.rmtree(tmp_path / "card")
    )
    with pytest.raises(RipemapError, match=r"0000\.JPG: .*card was taken out.*1 more"):
        plan_sending([str(tmp_path / "card")], EnvelopeBuilder(), None, False)


def test_a_video_that_fails_is_not_called_cut_off(tmp_path, failing, capfd):
    write_video(tmp_path)
    sent, error = send_all(tmp_path, lambda: failing.update({"DJI_0001.MP4": 1000}))
    assert (sent, error.count("#t="), "Input/output error" in error) == ([], 4, True)
    with pytest.raises(RipemapError, match=r"0001\.MP4: cannot be read: Input/output error"):
        send_all(tmp_path)
    assert "Traceback" not in capfd.readouterr().err


def test_one_bad_video_is_named_and_the_others_go(tmp_path):
    (write_video(tmp_path) / "DJI_0000.MP4").write_bytes(b"half")
    sent, error = send_all(tmp_path)
    assert (len(sent), "DJI_0000.MP4: has no .SRT" in error) == (4, True)


def untidy_card(folder):
    write_flight(folder, 2)
    for name in ("dji_0000.dng", "DJI_0001.HEIC", "DJI_0007.DNG", "a.ARW", "b.heic", "._c.DNG"):
        (folder / name).write_bytes(b"not a JPEG")
    (folder / "0-loop").symlink_to("0-loop")
    (folder / "0-gone.jpg").symlink_to("nowhere")
    return folder


def assert_names_what_was_skipped(said):
    assert said.count("Skipped") == 3
    assert "3 files that have no JPEG beside them (1 ARW, 1 DNG, 1 HEIC)" in said
    for part in ("DJI_0007.DNG", "a.ARW", "b.heic", "Convert", "0-loop", "0-gone.jpg"):
        assert part in said


def test_raw_files_and_broken_links_are_named_and_stop_nothing(tmp_path):
    out, errors = ripemap("inspect", f"file://{untidy_card(tmp_path)}", "--json")
    assert len(out.splitlines()) == 2
    assert_names_what_was_skipped(errors)
    with pytest.warns(match="a link that leads"):
        assert len(find_pictures([tmp_path])) == 2


def test_a_card_of_raw_files_alone_gives_the_remedy(tmp_path):
    (tmp_path / "a.DNG").touch()
    for source in (tmp_path, tmp_path / "a.DNG"):
        with pytest.warns(match="1 DNG.*Convert"), pytest.raises(RipemapError, match=r"no \.jpg"):
            plan_sending([str(source)], EnvelopeBuilder(), None, False)


def test_a_watched_photo_waits_while_it_cannot_be_read(bootstrap, tmp_path, failing, monkeypatch):
    for patience in ("STILL_S", "ABANDONED_S", "LATE_JPEG_S"):
        monkeypatch.setattr(watching, patience, 0)
    monkeypatch.setattr(watching, "_return_freed_memory", lambda: None)
    card, said = untidy_card(tmp_path / "card"), []
    failing["DJI_0000.JPG"] = 0
    with closing(Journal(tmp_path / "sent.db")) as journal:
        watcher = watching.Watcher(
            [str(card)], EnvelopeBuilder(), MessageBuilder(), journal, said.append
        )
        kafka = KafkaSettings(bootstrap=bootstrap)
        with closing(watcher.deliveries(lambda: Topic(kafka, "unreadable"))) as deliveries:
            sent = [next(deliveries)]
            (card / "DJI_0002.JPG").write_bytes(jpeg())
            sent.append(next(deliveries))
            failing.clear()
            sent.append(next(deliveries))
    assert [(e.name[-5:], e.problem) for e in sent] == [(f"{n}.JPG", None) for n in (1, 2, 0)]
    assert sum("DJI_0000.JPG: cannot be read: Input/output error" in line for line in said) == 1
    assert_names_what_was_skipped("\n".join(said))
