"""Aligning the photos of one flight with each other."""

import numpy as np
import pytest

from ripemap_atlas.alignment.flight import FlightAligner, FlownPhoto
from ripemap_atlas.derive.recording import record
from ripemap_atlas.derive.steps import align_flight
from ripemap_atlas.geometry.camera import camera_of
from ripemap_atlas.store import alignments, flights
from ripemap_atlas.store.geopackage import GeoPackage
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from tests.support.alignment_scores import NO_FRUIT, held_out_gaps_m
from tests.support.made_up import made_up_flight
from tests.support.orchards import FRAME, grid_orchard, posed_tags


def test_no_overlap_or_texture_does_no_harm():
    tags = [posed_tags(0, 5 * n) for n in range(4)]
    photos = [FlownPhoto("", each, camera_of(each, FRAME), NO_FRUIT, None) for each in tags]
    aligned = FlightAligner(
        photos, lambda pairs: [np.empty((0, 4))] * len(pairs), grid_orchard(3, 30)
    ).align()
    assert {(each.correction.moved(), each.correction.sigma_m) for each in aligned} == {
        ((0, 0), 2.5)
    }


def test_a_long_flight_from_straight_above_keeps_its_lens_and_its_height(tmp_path):
    with GeoPackage(tmp_path / "a.gpkg", write=True) as atlas:
        record(atlas, "", made_up_flight(30, 100, fruit_per_tree=0, features_per_m2=1))
        ((key, _),) = flights.unsettled(atlas, DEFAULT_ORCHARD)
        align_flight(atlas, key, None)
        corrections = [each.correction for each in alignments.corrections_of(atlas, key)]
    assert len(corrections) == 375
    assert corrections[0].lens.focal_x == pytest.approx(3000, rel=0.015)
    assert [each.measured.height_m for each in corrections] == pytest.approx([12] * 375, abs=0.4)


def test_brighton_beach_has_six_photos_turned_half_round(data):
    turned, before, after, miss = held_out_gaps_m(data / "flights/brighton_beach")
    assert turned == [f"DJI_00{n}.JPG" for n in range(24, 30)]
    assert miss < 0.05 < after < 0.4 < 10 < before
