"""Tell false-colour, thermal and spherical pictures among many, while decoding only a few."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ripemap_common.errors import BadPhotoError
from ripemap_schemas.photo import PhotoTags, PictureKind
from ripemap_schemas.tags.kind import kind_by_name
from ripemap_vision.decoding import DecodedImage
from ripemap_vision.false_colour import kind_by_pixels

# Decoding a photo takes far longer than reading its tags, and a camera's pictures are much alike.
# The number is a judgement.
DECODED_FOR_EACH_CAMERA = 12


class KindFinder:
    """Finds the pictures that are not ordinary colour photos.

    It decodes the first few of each camera and size, and the rest only if one of those has false
    colours.
    """

    def __init__(self) -> None:
        self._seen: Counter[tuple] = Counter()
        self._suspect: set[tuple] = set()

    def kind_of(
        self, tags: PhotoTags, name: str | None, read: Callable[[], bytes]
    ) -> PictureKind | None:
        """Give the picture's kind, or None for an ordinary photo. `read` gives its bytes."""
        if kind := tags.kind or kind_by_name(name):
            return kind
        camera = tags.drone, tags.width, tags.height
        self._seen[camera] += 1
        if self._seen[camera] <= DECODED_FOR_EACH_CAMERA or camera in self._suspect:
            with suppress(BadPhotoError):
                kind = kind_by_pixels(DecodedImage(read()))
        if kind:
            self._suspect.add(camera)
        return kind
