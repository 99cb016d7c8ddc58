"""Make a photo no larger than the detector needs, for sending over a slow link."""

import math

from ripemap_schemas import fruit_scale as scale
from ripemap_schemas.photo import PhotoTags

# This is the JPEG quality of the shrunk copy, and a judgement.
QUALITY = 82
# Tie points and the preview need this much, even where no fruit can be seen.
LEAST_SIDE_PX = 1400
# Fruit must still be countable if the launch point was this far above the trees' feet, unless the
# camera is tilted down by less than the second figure. Both are judgements.
LAUNCH_SLACK_M, LEAST_TILT_DEG = 5.0, 20.0


def needed_scale(tags: PhotoTags, fruit_mm: float) -> float:
    """Give the factor, at most 1, by which a photo can be scaled and still show its fruit.

    It goes by the fruit in the middle of the picture, since a drone has no NumPy for the
    atlas's camera model, which takes the median over the whole picture.
    """
    height_m, pitch = tags.pose.height_m, tags.pose.pitch
    if tags.lens is None or not height_m or height_m < 0 or pitch is None:
        return 1.0
    px_at_one_metre = tags.lens.focal_x * fruit_mm / 1000
    fruit_px = px_at_one_metre / _depth_m(height_m, pitch)
    slack_m = LAUNCH_SLACK_M if pitch <= -LEAST_TILT_DEG else 0
    smallest_px = px_at_one_metre / _depth_m(height_m + slack_m, pitch)
    least = LEAST_SIDE_PX / max(tags.width, tags.height)
    # The near edge of a tilted photo shows fruit up to twice as large.
    if fruit_px < scale.SMALLEST_FRUIT_PX / 2.2:
        return min(1.0, least)
    working = scale.WORKING_FRUIT_PX[1] / scale.BOX_PER_FRUIT / fruit_px
    return min(1.0, max(least, working, scale.SMALLEST_FRUIT_PX / smallest_px))


def _depth_m(height_m: float, pitch: float) -> float:
    """Give the distance to the fruit in the middle of the picture."""
    if height_m < scale.LOW_CAMERA_M:
        return scale.NEAREST_ROW_M
    return (height_m - scale.FRUIT_LEVEL_M) / max(math.sin(math.radians(-pitch)), 0.3)


def shrunk(jpeg: bytes, tags: PhotoTags, fruit_mm: float) -> bytes | None:
    """Give a smaller JPEG, with no tags and in the original's stored orientation.

    Gives None if that would save little, or if the photo is damaged.
    """
    # libvips works on a strip at a time. Pillow would hold the whole picture, which a drone cannot.
    import pyvips

    pyvips.cache_set_max(0)
    factor = needed_scale(tags, fruit_mm)
    halved = 2 ** min(3, math.floor(-math.log2(factor)))
    try:
        image = pyvips.Image.jpegload_buffer(
            jpeg, shrink=halved, access="sequential", fail_on="warning"
        )
        small = image.resize(factor * halved).jpegsave_buffer(Q=QUALITY, keep="none")
    except pyvips.Error:
        # Sent whole, the photo gets its reason from the stream.
        return None
    return small if len(small) < 0.9 * len(jpeg) else None
