"""Find where a pixel of a photo lies on the ground."""

from pathlib import Path

from ripemap_atlas.orchard import ground_points
from ripemap_atlas.orchard.ground_points import Location
from ripemap_atlas.store.address import Address
from ripemap_common.errors import BadPhotoError, RipemapError
from ripemap_common.files import name_of, read_picture_file
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.examined import photo_id_of
from ripemap_schemas.photo import PhotoTags
from ripemap_schemas.tags.reading import read_file_tags


def locate_pixel(
    photo: Path, x: float, y: float, envelope: Envelope, address: Address | None = None
) -> Location:
    """Georeference a pixel by the photo's tags or, given an atlas, by its corrected pose there.

    `x` and `y` are from the top left of the upright picture. `envelope` has what the tags lack.
    """
    try:
        tags = read_file_tags(photo, envelope)
        if address:
            return _locate_by_atlas(address, photo, tags, x, y)
        return ground_points.locate(tags, x, y)
    except BadPhotoError as error:
        raise RipemapError(f"{name_of(photo)}: {error}") from error


def _locate_by_atlas(
    address: Address, photo: Path, own_tags: PhotoTags, x: float, y: float
) -> Location:
    # The store is slow to import, and is not needed without an atlas.
    from ripemap_atlas.derive.opening import open_atlas
    from ripemap_atlas.derive.orchards import load_map
    from ripemap_atlas.orchard.site import site_of
    from ripemap_atlas.store.photos import find_photo

    with open_atlas(address) as atlas:
        stored = find_photo(atlas, photo_id_of(read_picture_file(photo)))
        if stored is None:
            raise BadPhotoError(f"is not in {address}")
        site = site_of(stored, load_map(atlas, stored.orchard))
    pose, lens = stored.tags.pose.filled_from(own_tags.pose), stored.tags.lens or own_tags.lens
    tags = stored.tags.model_copy(update={"pose": pose, "lens": lens})
    return ground_points.locate(tags, x, y, site, stored.correction)
