"""Set the sizes past which a photo is refused. Every Kafka size setting derives from these."""

MAX_PHOTO_BYTES = 64 * 2**20
MAX_MESSAGE_BYTES = MAX_PHOTO_BYTES + 2**20
MAX_PHOTO_PIXELS = 210_000_000
LONGEST_SIDE_PX = 65_535
MAX_ENVELOPE_BYTES = 64 * 2**10
LONGEST_KEY = 200
"""The most characters in the name of an orchard, drone, flight or survey."""
