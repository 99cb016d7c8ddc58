"""Made-up records of a flight: MAVLink messages, an MRK file, and a video with DJI's subtitles."""

import math
from datetime import UTC, datetime

import av
from PIL import Image

TEN = datetime(2026, 9, 14, 10, tzinfo=UTC).timestamp()


def flight_messages(mav, seconds, fix=3, start_s=TEN):
    """Yield the MAVLink messages of one moment in a flight east along latitude 46.5.

    The aircraft is rolled by 20 degrees, with its nose to the east.
    """
    yield mav.system_time_encode(
        int((start_s + seconds) * 1e6), up_ms := round(1000 * (60 + seconds))
    )
    yield mav.gps_raw_int_encode(0, fix, 0, 0, 0, 0, 0, 0, 0, 9)
    lon = round((11.25 + seconds * 1e-5) * 1e7)
    yield mav.global_position_int_encode(up_ms, 465_000_000, lon, 312_000, 12_000, 0, 0, 0, 9000)
    yield mav.attitude_encode(up_ms, math.radians(20), 0, math.pi / 2, 0, 0, 0)


MRK = "".join(
    f"{n}\t{122418 + n}.5\t[2436]\t  1000,N\t 0,E\t 150,V\t46.5,Lat\t11.25,Lon\t"
    f"300.0,Ellh\t0.01, 0.02, 0.03\t{q},Q\r\n"
    for n, q in ((1, 50), (3, 34), (4, 0))
)


FPS, SECONDS = 10, 10


# Hovers for five seconds, then flies north at 2 m a second.
SRT = "".join(
    f"{s + 1}\n00:00:{s:02},000 --> 00:00:{s + 1:02},000\n<font>2026-09-14 10:00:{s:02}.000\n"
    f"[focal_len: 24.00] [latitude: {46.5 + max(s - 5, 0) * 2.002 / 111_195:.8f}] "
    "[longitude: 11.25] "
    "[rel_alt: 12.0 abs_alt: 300] [gb_yaw: 10.0 gb_pitch: -45.0 gb_roll: 0.0] </font>\n\n"
    for s in range(SECONDS + 1)
)


def write_video(folder):
    """Write a video and its subtitles. A frame's brightness is twice its number."""
    with av.open(folder / "DJI_0001.MP4", "w") as video:
        stream = video.add_stream("mpeg4", FPS, width=160, height=96)
        for n in range(FPS * SECONDS):
            video.mux(
                stream.encode(av.VideoFrame.from_image(Image.new("RGB", (160, 96), (2 * n,) * 3)))
            )
        video.mux(stream.encode())
    (folder / "DJI_0001.srt").write_text(SRT)
    return folder
