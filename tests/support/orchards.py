"""Small orchards and evidence for the atlas's tests."""

import hashlib

import numpy as np
import pandas as pd

from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.scheduler import Deriver
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.geometry.frame import LocalFrame
from ripemap_atlas.orchard.trees import Orchard
from ripemap_atlas.store import ledger
from ripemap_schemas.envelope import Envelope
from ripemap_schemas.examined import ExaminedPhoto, Label, Prediction, ReceivedPhoto, pack_fruit
from ripemap_schemas.photo import Lens, PhotoTags, Pose
from tests.support.photos import LAT, LON

FRAME = LocalFrame(LON, LAT)
LABELS = Prediction(model="m", version="1", labels=[Label(index=1, label="hay", score=0.5)])


def grid_trees(rows, trees):
    """Make a map whose rows run north from the origin, 3.5 m apart, with a tree every metre."""
    row, place = np.indices((rows, trees)).reshape(2, -1)
    lon, lat = FRAME.to_degrees(np.column_stack([row * 3.5, place * 1.0])).T
    ids = [f"{r + 1}-{p + 1}" for r, p in zip(row, place, strict=True)]
    return pd.DataFrame(
        {
            "tree_id": ids,
            "row": (row + 1).astype(str),
            "block": "A",
            "lon": lon,
            "lat": lat,
            "position": place + 1,
            "variety": "Gala",
            "height_m": None,
            "width_m": None,
            "ground_m": None,
        }
    )


def grid_orchard(rows, trees):
    return Orchard(grid_trees(rows, trees))


def posed_tags(east=0.0, north=0.0, time="2026-09-14T10:00:00", **pose):
    """Make the tags of a photo so many metres from the origin, by default looking straight down."""
    lon, lat = FRAME.to_degrees(np.array([[east, north]], float))[0]
    pose = {"lon": lon, "lat": lat, "height_m": 12, "yaw": 0, "pitch": -90} | pose
    lens = Lens(focal_x=3000, focal_y=3000)
    return PhotoTags(width=4000, height=3000, taken_at=time, pose=Pose(**pose), lens=lens)


def record_and_derive(atlas, *received_photos):
    """Record photos and derive the answers. Returns (sent, stored, duplicates, rejected) so far."""
    record(atlas, "source", received_photos)
    Deriver(atlas).finish()
    return tuple(ledger.receipt(atlas).model_dump().values())


def received_photo(offset, name, tags, predictions=(LABELS,), drone="d", reason=None, **envelope):
    """Make a photo as the stream hands it to the atlas. Its id is the hash of its name."""
    examined = ExaminedPhoto(
        photo_id=hashlib.sha256(name.encode()).hexdigest(),
        size_bytes=100,
        envelope=Envelope(name=name, **envelope),
        tags=tags,
        predictions=list(predictions),
        reason=reason,
    )
    return ReceivedPhoto(topic="t", partition=0, offset=offset, drone=drone, examined=examined)


RTK = {"source": "rtk", "sigma_m": 0.02}


WEST, EAST = -1, 1


def view_of_tree(name, side, count=20, ripeness=0.9, north=5.0, day="09-14", **pose):
    """Give the name, tags and predictions of a photo of tree 1-6, which stands at (0, 5).

    The photo is taken from one side, and shows fruit on that side.
    """
    pose = {"height_m": 10, "yaw": -90 * side, "pitch": -45, **RTK, **pose}
    tags = posed_tags(8.4 * side, north, f"2026-{day}T10:00:00", **pose)
    fruit = np.column_stack(
        [
            np.full(count, 0.45 * side),
            5 + 0.2 * np.cos(np.arange(count)),
            np.linspace(1.1, 2.1, count),
        ]
    )
    rows = np.column_stack(
        [camera_of(tags, FRAME).project(fruit), np.tile((9, 0.8, ripeness), (count, 1))]
    )
    found = Prediction(model="fruit", version="1", fruit_mm=70, found_px=17, fruit=pack_fruit(rows))
    return name, tags, [found]
