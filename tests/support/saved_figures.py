"""Atlases whose trees' figures are chosen by the test, and saved without any counting."""

import numpy as np

from ripemap_atlas.derive.maps import save_map
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.derive.seasons import refresh_trees
from ripemap_atlas.records import GeoreferencedPhoto, TreeFigures
from ripemap_atlas.store import answers, ledger, photos, trees
from tests.support.orchards import grid_trees, posed_tags, received_photo, record_and_derive
from tests.support.photos import LAT, LON

MEASURED = {
    "fruit": 84,
    "fruit_low": 70,
    "fruit_high": 98,
    "ripe_share": 0.8,
    "ripe_share_low": 0.72,
    "ripe_share_high": 0.87,
    "fallen": 6,
}
SURE = {"sides": 2, "confidence": 0.98, "sure_of": "tree", "status": "ready"}
IN_DOUBT = SURE | {"confidence": 0.3, "sure_of": "row", "status": "unclear", "note": "in doubt"}


def save_survey(atlas, day, figures):
    """Store one photo of a day, and the fields of each tree's figures. Returns the photo."""
    tags = posed_tags(time=f"{day}T10:00:00")
    sent = received_photo(ledger.last_entry(atlas), f"{day}.jpg", tags)
    record_and_derive(atlas, sent)
    seen = TreeFigures(9, tags.taken_at, tags.clock_s)
    with atlas.writing():
        trees.save_figures(
            atlas, "orchard", day, {name: seen._replace(**own) for name, own in figures.items()}
        )
        refresh_trees(atlas, "orchard", list(figures))
    return photos.find_photo(atlas, sent.examined.photo_id)


def save_detections(atlas, photo, tree_id, fallen):
    """Give a photo a view of one tree, with a detection for each value of `fallen`."""
    count = len(fallen)
    same = {"label": "fruit", "tree_id": tree_id, "y": 900.0, "r": 20.0, "ripeness": 0.9}
    detections = {name: [value] * count for name, value in same.items()} | {
        "lon_lat": np.tile((LON, LAT), (count, 1)),
        "x": [1000.0 + 90 * n for n in range(count)],
        "fallen": fallen,
        "track": [n or None for n in range(count)],
    }
    views = {"tree_id": [tree_id], "points": [b""], "doubt": ["untied"]}
    with atlas.writing():
        answers.save_photo_answers(
            atlas,
            GeoreferencedPhoto(photo, detections=[detections], tree_views=views),
            answers.Touched(set(), set()),
        )


def with_intervals(address):
    """Write an atlas in which tree 1-1 is `MEASURED`, and 1-2 has the same figures in doubt.

    Tree 1-1 also has figures of August without intervals, as an earlier release left them. Its
    photo shows three fruit that hang or may do, and two that have fallen.
    """
    with open_atlas(address, write=True) as atlas:
        save_map(atlas, "orchard", grid_trees(1, 3))
        early = SURE | {"fruit": 60, "ripe_share": 0.1, "status": "not_ready"}
        save_survey(atlas, "2026-08-01", {"1-1": early})
        latest = {"1-1": MEASURED | SURE, "1-2": MEASURED | IN_DOUBT | {"doubt": "untracked"}}
        save_detections(atlas, save_survey(atlas, "2026-09-14", latest), "1-1", [0, 1, None, 1, 0])
    return address
