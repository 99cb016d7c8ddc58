"""Tell whether a camera has finished writing a JPEG."""

import io
import warnings
from contextlib import suppress

from PIL import Image

from ripemap_schemas.tags.reading import JPEG_START

START_OF_SCAN, END_OF_IMAGE = 0xDA, b"\xff\xd9"


def has_its_end(jpeg: bytes) -> bool:
    """Say whether the main picture has its end-of-image marker.

    The search skips the header, because the thumbnail in the tags has such a marker too.
    """
    at = 2
    while (
        jpeg.startswith(JPEG_START) and (at := jpeg.find(b"\xff", at)) >= 0 and at + 4 <= len(jpeg)
    ):
        if jpeg[at + 1] == START_OF_SCAN:
            return jpeg.find(END_OF_IMAGE, at) >= 0
        at += 1 if jpeg[at + 1] in (0, 0xFF) else 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return False


def has_all_its_parts(jpeg: bytes) -> bool:
    """Say whether the last picture of a multi-picture (MPO) file is complete.

    Many cameras put a second picture after the first, and say so in the first one's header.
    """
    # Pillow raises all sorts on a damaged header, which waiting would not mend.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        last = image.mpinfo[0xB002][-1]  # type: ignore[attr-defined]
        start = last["DataOffset"] and last["DataOffset"] + jpeg.index(b"MPF\0") + 4
        return has_its_end(jpeg[start:])
    return True
