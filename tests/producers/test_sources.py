"""Listing the photos to send, from cards and index files, and when each is due."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ripemap_common.errors import RipemapError
from ripemap_common.sheets.tables import Table
from ripemap_producers.flights import plan_sending
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_producers.timetable import replay
from ripemap_streaming.batch_inputs import list_batch_inputs
from tests.support.photos import jpeg, write_flight


def test_an_sd_card_is_read_in_capture_order(tmp_path):
    files = {
        "DCIM/101MEDIA/a.jpeg": "10:00:02",
        "DCIM/100MEDIA/z.JPG": "10:00:01",
        "DCIM/100MEDIA/b.Jpg": "10:00:03",
        "DCIM/100MEDIA/._z.JPG": "10:00:00",
        "DCIM/100MEDIA/z.JPG.xmp": "10:00:00",
        ".Trashes/gone.jpg": "10:00:00",
    }
    for name, taken in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(jpeg(time=taken))
    (tmp_path / "DCIM/loop").symlink_to(tmp_path)
    timetable = plan_sending([str(tmp_path)], EnvelopeBuilder(), None, swarm=False)
    assert [photo.envelope.name.rpartition("/")[2] for _, photo in timetable] == [
        "z.JPG",
        "a.jpeg",
        "b.Jpg",
    ]


def test_replay_waits_within_a_flight_but_not_between_flights(tmp_path, monkeypatch):
    for taken in ("10:00:00", "10:01:00", "15:00:00"):
        (tmp_path / f"{taken[:2]}{taken[3:5]}.jpg").write_bytes(jpeg(time=taken))
    timetable, slept = plan_sending([str(tmp_path)], EnvelopeBuilder(), None, swarm=False), []
    monkeypatch.setattr(time, "sleep", slept.append)
    assert len(list(replay(timetable, speed=2))) == 3
    assert [round(seconds, -1) for seconds in slept] == [0, 30, 30]


@pytest.mark.parametrize(
    "text",
    [
        "007\thttp://h/a.jpg\nb c\thttp://h/b,1.jpg\n",
        "007 http://h/a.jpg\r\n\r\nb c http://h/b,1.jpg",
        'http://h/a.jpg,007,cat\n"http://h/b,1.jpg",b c,dog\n',
        '\ufeffMy list\n\nURL;ID\nhttp://h/a.jpg;007\n;\n"http://h/b,1.jpg";b c\n',
    ],
)
def test_index_files_as_people_save_them(tmp_path, text):
    (tmp_path / "index.txt").write_text(text)
    found = [source[:2] for source in list_batch_inputs([tmp_path / "index.txt"])]
    assert found == [("007", "http://h/a.jpg"), ("b c", "http://h/b,1.jpg")]


@given(st.floats(-1e6, 1e6), st.booleans())
def test_numbers_read_alike_with_either_decimal_mark(number, comma):
    text = f"{number:,.4f}".translate(str.maketrans(",.", ".,") if comma else {})
    assert Table("t.csv", [2], {"n": [text]}).numbers("n") == [pytest.approx(number, abs=1e-4)]


def test_an_ambiguous_number_names_its_line():
    with pytest.raises(RipemapError, match=r"t\.csv, line 2: n is '1,200', which can be read two"):
        Table("t.csv", [2], {"n": ["1,200"]}).numbers("n", grouped=True)


def test_a_swarm_takes_off_at_once(tmp_path):
    from ripemap_producers.flights import plan_sending

    folders = [str(write_flight(tmp_path / name, 2)) for name in "ab"]
    timetable = plan_sending(folders, EnvelopeBuilder(), None, swarm=True)
    assert [(due, photo.drone[-1]) for due, photo in timetable] == [
        (0, "1"),
        (0, "2"),
        (1, "1"),
        (1, "2"),
    ]
