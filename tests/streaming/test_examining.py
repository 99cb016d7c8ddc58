"""A photo is rejected for its own faults, and for no others."""

import json

import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ripemap_common.errors import ExaminingError
from ripemap_schemas.envelope import Envelope, Link, parse_envelope
from ripemap_streaming.examining import Examiner, ExaminerOptions
from ripemap_streaming.failures import cause_of
from ripemap_vision.detector import Detector
from ripemap_vision.model_file import FRUIT_MODEL
from tests.support.broken_models import failing_classifier, unloadable_detector
from tests.support.commands import ripemap
from tests.support.paths import RELEASED
from tests.support.photos import DJI, LAT, LON, jpeg, noise

LOW = DJI | {"drone-dji:RelativeAltitude": 2.5}
PHOTO = jpeg(xmp=LOW, exif={"FocalLengthIn35mmFilm": 50})


@pytest.fixture(scope="module")
def examiner():
    return Examiner([FRUIT_MODEL], ExaminerOptions())


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_a_failing_model_is_named(tmp_path):
    examiner = Examiner([failing_classifier(tmp_path / "m.ripemap")], ExaminerOptions())
    with pytest.raises(ExaminingError, match=r"^a b\.jpg: the model broken failed .* --model"):
        examiner.examine(PHOTO, Envelope(name="a\nb.jpg").to_header())
    assert "not a JPEG" in examiner.examine(b"text", None).reason


def test_detect_names_a_model_that_does_not_load(tmp_path):
    (tmp_path / "a.jpg").write_bytes(PHOTO)
    model = unloadable_detector(tmp_path / "m.ripemap")
    assert (
        "the model own-fruit failed" in ripemap("detect", tmp_path, "--model", model, status=1)[1]
    )


@pytest.mark.parametrize(
    ("owner", "name", "error", "words"),
    [
        (
            Detector,
            "search",
            ValueError("bad tensor"),
            "model fruit failed .ValueError: bad tensor",
        ),
        (Detector, "search", OSError(28, "No space left"), "No space left"),
        (Detector, "search", MemoryError(), "out of memory"),
        (simplejpeg, "decode_jpeg", ValueError("Insufficient memory (case 4)"), "out of memory"),
        (simplejpeg, "encode_jpeg", RuntimeError("no codec"), "no codec"),
        (Image.Image, "getexif", MemoryError(), "out of memory"),
    ],
)
def test_a_fault_of_the_machine_is_no_reject(examiner, monkeypatch, owner, name, error, words):
    monkeypatch.setattr(owner, name, raising(error))
    with pytest.raises(ExaminingError, match=words):
        examiner.examine(PHOTO, None)


@pytest.mark.parametrize("header", [b'{"version":2}', b'{"name":[],"version":7}'])
def test_an_envelope_from_a_newer_ripemap_waits(examiner, header):
    with pytest.raises(ExaminingError, match=r"newer Ripemap.*Upgrade"):
        examiner.examine(PHOTO, header)


def test_a_link_waits_only_where_no_links_are_allowed(examiner):
    header = Envelope(link=Link(url="s3://other/a.jpg", sha256="0" * 64)).to_header()
    with pytest.raises(ExaminingError, match="--allow-links"):
        examiner.examine(None, header)
    reason = (
        Examiner([], ExaminerOptions(link_prefixes=("s3://farm",))).examine(None, header).reason
    )
    assert "s3://other/a.jpg, is under no prefix" in reason


def test_envelopes_of_the_first_release_are_read(examiner):
    """That release wrote them, of a plain photo, a shrunk one, a link and a missing file."""
    headers = (RELEASED / "envelopes.jsonl").read_bytes().splitlines()
    for header in headers:
        assert parse_envelope(header).model_dump(exclude_unset=True) == json.loads(header)
    plain, shrunk, _, missing = headers
    assert examiner.examine(PHOTO, plain).envelope.orchard == "north"
    tags = examiner.examine(PHOTO, shrunk).tags
    assert (tags.width, tags.kind, tags.notes) == (3200, None, [])
    assert "cannot be read" in examiner.examine(None, missing).reason


def test_spark_s_own_failures_are_put_in_one_line():
    text = "An error occurred.\n: org.x.SparkException: Job aborted\n\tat a.b(c)\n"
    full = RuntimeError(f"{text}Caused by: java.io.IOException: No space left\n\tat d.e(f)")
    assert cause_of(full) == "IOException: No space left"
    assert "Java process has ended" in cause_of(ConnectionRefusedError())


def check_is_stored_or_rejected(examiner, photo, header=None):
    examined = examiner.examine(photo, header)
    assert (examined.tags is None) != (examined.reason is None)


SIDES = st.sampled_from([1, 2, 3, 7, 8, 15, 33, 100, 520, 3001])
NUMBERS = st.sampled_from([0, 1e-9, 0.011, 1, 2.01, 24, 90, 199, 360, 4999, 49_999, 9e5, 9e8])
SIGNED = NUMBERS | NUMBERS.map(lambda number: -number)
ODD_XMP = st.dictionaries(
    st.sampled_from(
        [
            *DJI,
            *(
                f"drone-dji:Calibrated{n}"
                for n in ("FocalLength", "OpticalCenterX", "OpticalCenterY")
            ),
            *(f"exif:{a}{b}" for a in ("Camera", "Platform") for b in ("Yaw", "Pitch", "Roll")),
            "drone-dji:RtkStdLon",
            "drone-dji:DewarpData",
        ]
    ),
    SIGNED | st.lists(SIGNED.map(str), min_size=9, max_size=9).map(",".join),
    max_size=5,
)
ODD_EXIF = st.dictionaries(
    st.sampled_from(["FocalLength", "DigitalZoomRatio", "FocalPlaneXResolution"]), NUMBERS
) | st.dictionaries(
    st.sampled_from(["ExifImageWidth", "ExifImageHeight", "FocalLengthIn35mmFilm"]),
    st.sampled_from([0, 1, 24, 5000, 65_535]),
)


@given(SIDES, SIDES, ODD_XMP, ODD_EXIF, st.integers(0, 9), st.sampled_from([LAT, 90, -90]))
def test_odd_sizes_and_tags_never_stop_a_stream(examiner, width, height, xmp, exif, turn, lat):
    image = noise(0, (width, min(height, 100_000 // width)))
    photo = jpeg(image, lat=lat, xmp=LOW | xmp, exif=exif, main={"Orientation": turn})
    check_is_stored_or_rejected(examiner, photo)


@given(SIDES, SIDES, SIDES, NUMBERS, NUMBERS, SIGNED, SIGNED, st.integers(1, 8))
def test_odd_envelopes_never_stop_a_stream(
    examiner, small, width, height, focal, up, tilt, k1, turn
):
    pose = {"lon": LON, "lat": LAT, "height_m": up, "yaw": 0, "pitch": tilt % 360}
    lens = {"focal_x": focal, "focal_y": 300, "offset_x": tilt, "distortion": [k1, 0, 0, 0, 0]}
    size = {"width": width, "height": min(height, 100_000 // width), "orientation": turn}
    original = {"photo_id": "0" * 64, "size_bytes": 1, "tags": size | {"pose": pose, "lens": lens}}
    header = json.dumps({"original": original}).encode()
    check_is_stored_or_rejected(examiner, jpeg(noise(0, (small, 24))), header)


@given(
    st.lists(st.tuples(st.integers(2, 1400), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, len(PHOTO)),
)
def test_damaged_jpegs_never_stop_a_stream(examiner, changes, length):
    damaged = bytearray(PHOTO)
    for place, value in changes:
        damaged[place] = value
    check_is_stored_or_rejected(examiner, bytes(damaged[:length]))
