"""Fuzz one of Ripemap's own parsers. It needs `pip install atheris`.

python -m tests.fuzz tags|srt|mrk|envelope CORPUS_FOLDER -max_total_time=180
"""

import io
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ripemap_schemas", "ripemap_producers"]):
    from ripemap_common.errors import RipemapError
    from ripemap_producers.jpeg_completeness import has_all_its_parts, has_its_end
    from ripemap_producers.logs.mrk import Exposures
    from ripemap_producers.logs.srt import read_srt
    from ripemap_producers.logs.trajectory import Mount
    from ripemap_schemas.envelope import Envelope, Link, Original, parse_envelope
    from ripemap_schemas.photo import PhotoTags, Pose
    from ripemap_schemas.tags.reading import read_tags

from tests.support.flight_logs import MRK, SRT
from tests.support.orchards import posed_tags
from tests.support.photos import jpeg, noise


def tags(data):
    has_its_end(data), has_all_its_parts(data)
    found = read_tags(io.BytesIO(data))
    assert PhotoTags.model_validate_json(found.model_dump_json()).clock_s == found.clock_s


def srt(data):
    found = read_srt("a", data.decode("utf-8-sig", "replace"))
    for cue in found.cues:
        found.trajectory.pose_at(cue.start_s + 0.01, Mount()), cue.focal_35mm


def mrk(data):
    Exposures("a", data.decode(errors="replace")).pose_of(
        "DJI_0001.JPG", None, Pose(lon=11.25, lat=46.5)
    )


def envelope(data):
    found = parse_envelope(data)
    assert parse_envelope(found.to_header()) == found
    assert found.original is None or found.original.tags.clock_s != -1


FULL = Envelope(
    name="a",
    orchard="b",
    original=Original(photo_id="0" * 64, size_bytes=1, tags=posed_tags()),
    link=Link(url="s3://a/b", sha256="0" * 64),
)
SEEDS = {
    tags: jpeg(
        noise(0, (16, 16)), exif={"SubsecTimeOriginal": "5", "OffsetTimeOriginal": "+02:00"}
    ),
    srt: SRT[:700].encode(),
    mrk: MRK.encode(),
    envelope: FULL.to_header(),
}


def main():
    parser = next(parser for parser in SEEDS if parser.__name__ == sys.argv[1])
    Path(sys.argv[2]).mkdir(exist_ok=True)
    Path(sys.argv[2], "seed").write_bytes(SEEDS[parser])
    warnings.simplefilter("ignore")

    def run(data):
        with suppress(RipemapError):
            parser(data)

    atheris.Setup(sys.argv[1:], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
