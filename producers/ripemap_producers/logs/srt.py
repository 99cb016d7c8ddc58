"""Read positions and angles from the subtitles (.SRT) that DJI's drones write beside a video."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from ripemap_common.errors import RipemapError
from ripemap_producers.logs.attitude import from_angles
from ripemap_producers.logs.trajectory import Kind, Sample, Trajectory, position
from ripemap_schemas.photo import METRES_PER_DEGREE

LONGEST_CUE = 2000
NUMBER = r"(-?\d{1,6}(?:\.\d{1,20})?)"
CUE_START = re.compile(r"^[ \t]*\d{1,9}[ \t]*$", re.MULTILINE | re.ASCII)
TIMES = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) *-->", re.ASCII)
DATE = re.compile(
    r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d?):(\d\d?)(?:[,.](\d{3}))?", re.ASCII
)
# A new dialect is a new pattern. The first that matches counts.
PATTERNS = [
    (re.compile(pattern.replace(" ", " {0,3}").replace("#", NUMBER), re.ASCII), names)
    for pattern, names in (
        (r"\[latitude : #\] \[longt?itude : #\]", ("lat", "lon")),
        (r"GPS \(#, #, -?[\d.]+M\)", ("lat", "lon")),
        (r"(?:GPS|RTK) \(#, #[,)]", ("lon", "lat")),
        (r"(?:rel_alt :|BAROMETER :|\bHb :|\bH) #", ("height",)),
        (r"(?:abs_alt|\[altitude) : #", ("altitude",)),
        (r"G\.PRY \(#°, #°, #°\)", ("pitch", "roll", "yaw")),
        (r"gb_yaw : # gb_pitch : # gb_roll : #", ("yaw", "pitch", "roll")),
        (r"F\.PRY \(-?[\d.]+°, -?[\d.]+°, #°\)", ("heading",)),
        (r"focal_len : #", ("focal",)),
    )
]


class Cue(NamedTuple):
    """One subtitle, with the values that are written in it, as text."""

    start_s: float
    """From the start of the video."""
    taken_at: datetime | None
    written: dict[str, str]

    @property
    def focal_35mm(self) -> float | None:
        """Give the 35 mm focal length, if there is one. Older drones write it in tenths."""
        text = self.written.get("focal", "0")
        focal = float(text) / (1 if "." in text else 10)
        return focal if 5 <= focal <= 5000 else None


class Subtitles(NamedTuple):
    """A whole subtitle file: its cues in order, and the trajectory that they describe."""

    cues: list[Cue]
    trajectory: Trajectory
    """Its times are those of the video."""
    rounding_m: float
    """The step in which positions are written."""


def read_srt(name: str, text: str) -> Subtitles:
    """Parse a subtitle file. If it is cut off, use the whole cues and warn."""
    bodies = [
        body[:LONGEST_CUE]
        for body in CUE_START.split(re.sub(r"\r\n?", "\n", text).replace("\xa0", " "))[1:]
    ]
    if not any(map(str.strip, bodies)):
        cause = "is empty" if len(text.strip()) < 10 else "is not a subtitle file"
        raise RipemapError(f"{name}: {cause}; it has no cues")
    cues = [_cue(body) for body in bodies]
    if len(cues) > 1 and _is_cut_off(bodies[-1], bodies[-2], cues[-1], cues[-2]):
        warnings.warn(
            f"{name}: is cut off in cue {len(cues)}; the video is used up to there", stacklevel=1
        )
        del cues[-1]
    if not any(TIMES.search(body) for body in bodies):
        cues = _timed_by_the_clock(name, cues)
    cues = sorted((cue for cue in cues if cue.start_s >= 0), key=lambda cue: cue.start_s)
    trajectory = Trajectory(name, (sample for cue in cues for sample in _samples(cue)))
    if not trajectory.has_fix:
        raise RipemapError(f"{name}: has no GPS position in any cue")
    decimals = max(len(cue.written.get("lat", "").partition(".")[2]) for cue in cues)
    return Subtitles(cues, trajectory, min(METRES_PER_DEGREE / 10**decimals, 10_000))


def _cue(body: str) -> Cue:
    written: dict[str, str] = {}
    for pattern, names in PATTERNS:
        if names[0] not in written and (found := pattern.search(body)):
            written |= zip(names, found.groups(), strict=True)
    start_s, taken_at = -1.0, None
    if times := TIMES.search(body):
        hours, minutes, seconds, thousandths = map(int, times.groups())
        start_s = 3600 * hours + 60 * minutes + seconds + thousandths / 1000
    if (date := DATE.search(body)) and 1971 <= int(date[1]) < 2999:
        with suppress(ValueError):
            year, month, day, hour, minute, second, thousandths = map(int, date.groups("0"))
            taken_at = datetime(year, month, day, hour, minute, second, 1000 * thousandths)
    return Cue(start_s, taken_at, written)


def _is_cut_off(body: str, body_before: str, cue: Cue, before: Cue) -> bool:
    unclosed = "</font>" in body_before and "</font>" not in body
    lacking = cue.written.keys() < before.written.keys() and not body.endswith("\n\n")
    return unclosed or lacking or not body.strip()


def _timed_by_the_clock(name: str, cues: list[Cue]) -> list[Cue]:
    """Give cues that have no start times those that follow from their dates."""
    first = next((cue.taken_at for cue in cues if cue.taken_at), None)
    if first is None:
        raise RipemapError(f"{name}: its cues have no times")
    return [
        cue._replace(start_s=(cue.taken_at - first) / timedelta(seconds=1))
        for cue in cues
        if cue.taken_at
    ]


def _samples(cue: Cue) -> Iterator[Sample]:
    now, values = cue.start_s, {key: float(text) for key, text in cue.written.items()}
    yield position(now, values.get("lon", 0), values.get("lat", 0))
    kinds: tuple[Kind, ...] = ("height", "altitude")
    yield from (Sample(now, kind, (values[kind],)) for kind in kinds if kind in values)
    if "heading" in values:
        yield Sample(now, "heading", from_angles(values["heading"]))
    if "yaw" in values:
        yield Sample(now, "camera", from_angles(values["yaw"], values["pitch"], values["roll"]))
