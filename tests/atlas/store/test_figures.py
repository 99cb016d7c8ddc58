"""Intervals, fallen fruit and tracks, from the store to each reader."""

import geopandas
import pandas as pd
import pytest

from ripemap.api import read_atlas
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.export.layer_files import export
from ripemap_atlas.store import changes, details, photos, surveys, trees
from tests.support.commands import table
from tests.support.marks import FILE_ONLY
from tests.support.orchards import posed_tags, received_photo, record_and_derive
from tests.support.saved_figures import MEASURED, save_detections, with_intervals

HIDDEN = dict.fromkeys(MEASURED)


@pytest.fixture
def measured(address):
    with open_atlas(with_intervals(address), write=True) as atlas:
        yield atlas


def figures_of(tree):
    return {name: None if pd.isna(tree[name]) else tree[name] for name in MEASURED}


def test_a_sure_tree_shows_them_and_one_in_doubt_does_not(measured):
    history = {
        row["tree_id"]: row
        for row in table(measured.address, "tree_history")
        if row["survey"] == "2026-09-14"
    }
    layer = read_atlas(measured.address.text).set_index("tree_id").to_dict("index")
    events = {c.tree_id: c.tree.model_dump() for c in changes.changes_after(measured, 0, 10)}
    for shown in (history, layer, events):
        assert (figures_of(shown["1-1"]), figures_of(shown["1-2"])) == (MEASURED, HIDDEN)
    assert figures_of(surveys.surveyed_trees(measured, "orchard", None)[0]._asdict()) == MEASURED


def test_fallen_fruit_is_stored_but_is_no_evidence_of_the_tree(measured):
    stored = read_atlas(measured.address.text, "detections").query("label == 'fruit'")
    assert stored.fallen.tolist() == [0, 1, pd.NA, 1, 0]
    assert stored.track.tolist() == [pd.NA, 1, 2, 3, 4]
    (photo,) = details.tree_details(measured, "orchard", "1-1", None)["photos"]
    assert [fruit["x"] for fruit in photo["fruit"]] == [1000, 1180, 1360]
    (view,) = trees.views_of(measured, "orchard", "2026-09-14", ["1-1"])["1-1"]
    assert view.doubt == "untied"


def test_the_photos_with_the_most_hanging_fruit_come_first(measured):
    hanging = {"a.jpg": 1, "b.jpg": 5, "c.jpg": 0, "d.jpg": 2}
    sent = [received_photo(9 + n, name, posed_tags()) for n, name in enumerate(hanging)]
    record_and_derive(measured, *sent)
    for each, count in zip(sent, hanging.values(), strict=True):
        photo = photos.find_photo(measured, each.examined.photo_id)
        save_detections(measured, photo, "1-3", [0] * count + [1] * 2 * (5 - count))
    best = details.tree_details(measured, "orchard", "1-3", "2026-09-14")["photos"]
    assert [photo["name"] for photo in best] == ["b.jpg", "d.jpg", "a.jpg", "c.jpg"]


@FILE_ONLY
def test_every_export_has_them(measured, tmp_path):
    readers = {
        "gpkg": lambda path: geopandas.read_file(path, layer="trees"),
        "geojson": geopandas.read_file,
        "kml": geopandas.read_file,
        "parquet": geopandas.read_parquet,
        "csv": pd.read_csv,
        "xlsx": pd.read_excel,
    }
    for suffix, read in readers.items():
        export(measured, out := tmp_path / f"out.{suffix}", "trees")
        exported = read(out).to_dict("records")
        assert list(map(figures_of, exported)) == [MEASURED, HIDDEN, HIDDEN], suffix
