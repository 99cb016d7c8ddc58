"""DJI's subtitles, and videos as posed frames."""

import io
import warnings
from contextlib import suppress

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ripemap_common.errors import RipemapError
from ripemap_producers.flights import list_flights
from ripemap_producers.logs.srt import read_srt
from ripemap_producers.logs.trajectory import Mount
from ripemap_producers.outgoing import EnvelopeBuilder
from ripemap_schemas.envelope import parse_envelope
from ripemap_schemas.tags.reading import read_tags
from tests.support.flight_logs import SRT, write_video


def test_frames_are_chosen_by_distance_and_are_the_same_each_time(tmp_path):
    (outgoing,), (again,) = (
        list_flights([str(write_video(tmp_path))], EnvelopeBuilder(), 3) for _ in range(2)
    )
    frames = [photo.read() for photo in outgoing]
    assert [photo.envelope.name.rpartition("=")[2] for photo in outgoing] == [
        "0",
        "6.5",
        "8",
        "9.5",
    ]
    brightness = [np.mean(Image.open(io.BytesIO(frame))) for frame in frames]
    with av.open(tmp_path / "DJI_0001.MP4") as video:
        every = [np.mean(frame.to_image()) for frame in video.decode()]
    assert brightness == pytest.approx([every[n] for n in (0, 65, 80, 95)], abs=0.5)
    assert frames[::-1] == [photo.read() for photo in again[::-1]]
    tags = read_tags(io.BytesIO(frames[1]), outgoing[1].envelope)
    assert (tags.taken_at, tags.pose.yaw, tags.pose.pitch) == (
        "2026-09-14T10:00:06.500000",
        10,
        -45,
    )
    assert tags.model_dump(include={"pose", "lens"}) == outgoing[1].tags.model_dump(
        include={"pose", "lens"}
    )


def add_user_data(path, atoms):
    """Put atoms in an MP4 file as DJI does, with no length or language before their text."""

    def atom(kind, body):
        return (8 + len(body)).to_bytes(4) + kind + body

    data = path.read_bytes()
    start = data.rindex(b"moov") - 4
    user_data = atom(b"udta", b"".join(atom(*each) for each in atoms.items()))
    path.write_bytes(data[:start] + atom(b"moov", data[start + 8 :] + user_data))


# At 24 mm, a 3:2 sensor's width is as 36 mm, and a 4:3 one's with that diagonal is as 34.61 mm.
@pytest.mark.parametrize(("model", "width_mm"), [(b"FC6310", 36), (b"FC220", 34.61)])
def test_a_frame_s_focal_length_allows_for_its_camera_s_sensor(tmp_path, model, width_mm):
    (unnamed,) = list_flights([str(write_video(tmp_path))], EnvelopeBuilder(), 30)
    frame = unnamed[0].read()
    atoms = {b"\xa9dji": b"\xff\xfe\x80 not text", b"\xa9mdl": model.ljust(32, b"\0")}
    add_user_data(tmp_path / "DJI_0001.MP4", atoms)
    ((photo,),) = list_flights([str(tmp_path)], EnvelopeBuilder(), 30)
    assert photo.read() == frame
    received = read_tags(io.BytesIO(frame), parse_envelope(photo.envelope.to_header()))
    assert received.lens == photo.tags.lens
    assert received.lens.focal_x == pytest.approx(160 * 24 / width_mm, rel=1e-3)


def test_a_video_that_cannot_be_used_says_why(tmp_path):
    (write_video(tmp_path) / "DJI_0001.MP4").write_bytes(b"half")
    with pytest.raises(RipemapError, match=r"DJI_0001\.MP4: not a readable video"):
        list_flights([str(tmp_path)], EnvelopeBuilder(), None)
    (tmp_path / "DJI_0001.srt").unlink()
    with pytest.raises(RipemapError, match=r"no \.SRT"):
        list_flights([str(tmp_path)], EnvelopeBuilder(), None)


# Longitude, latitude and height at the first cue, read from the files.
DIALECTS = {
    "MAVIC3.srt": (-3.3744, 3.41531, -2.4),
    "air2s.srt": (2.234156, 41.424724, None),
    "m2zoom.SRT": (74.398751, 31.452012, None),
    "matrice_300.srt": (-6.112, 36.6146, 0.3),
    "mavic_2_style.SRT": (149.0251, -20.2533, None),
    "mavic_2pro_new.SRT": (-60.286702, -35.080155, None),
    "mavic_air2.srt": (2.162162, 41.420684, None),
    "mavic_mini.SRT": (-121.7458, 48.0771, 200.7),
    "mavic_pro.SRT": (149.0251, -20.2533, 1.9),
    "mavic_pro_buggy.SRT": (-1.2218, 42.4668, 0),
    "mix_p4rtk_mavic2pro.srt": (-59.409424, -34.6502, 17.39),
    "old_format.SRT": (149.0251, -20.2533, 1.9),
    "p4_rtk.SRT": (-58.851745, -34.237922, 85.8),
    "p4p_sample.SRT": (8.209, 47.4692, 45.6),
}


def subtitles(data, name):
    return read_srt(name, (data / "logs/dji_srt" / name).read_text("utf-8-sig"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "first"), DIALECTS.items())
def test_each_dialect(data, name, first):
    found = subtitles(data, name)
    pose = found.trajectory.pose_at(found.cues[0].start_s, Mount())
    assert (pose.lon, pose.lat, pose.height_m) == first
    no_fix = (data / "logs/dji_srt" / name).read_text().count("GPS(N/A")
    assert sum("lat" not in cue.written for cue in found.cues) == no_fix
    if name == "p4_rtk.SRT":
        assert (pose.yaw, pose.pitch) == (110.4, -24.4)


@pytest.mark.parametrize("fix", ["RTK (11.25, 46.5, 28)", "RTK(11.25,46.5,28)"])
def test_a_phantom_4_rtk_s_position(fix):
    cue = f"1\n00:00:00,000 --> 00:00:01,000\nEV 0, {fix}, HOME (11.2, 46.4, 9.5m), H 12.00m\n\n"
    pose = read_srt("a.SRT", cue).trajectory.pose_at(0, Mount())
    assert (pose.lon, pose.lat, pose.height_m) == (11.25, 46.5, 12)


def test_broken_subtitles_say_what_is_wrong(data):
    for name, cause in (
        ("broken_empty.SRT", "empty"),
        ("broken_empty2.SRT", "empty"),
        ("mavic_air.SRT", "no GPS"),
    ):
        with pytest.raises(RipemapError, match=f"{name}: .*{cause}"):
            subtitles(data, name)
    for name, cue in (("broken_incomplete.SRT", 20), ("broken_incomplete2.SRT", 6)):
        with pytest.warns(match=f"cut off in cue {cue}"):
            assert len(subtitles(data, name).cues) == cue - 1


@given(st.integers(0, len(SRT)))
def test_subtitles_cut_anywhere_never_give_a_wrong_place(length):
    with suppress(RipemapError), warnings.catch_warnings(action="ignore"):
        assert {cue.written.get("lon") for cue in read_srt("a", SRT[:length]).cues} == {"11.25"}
