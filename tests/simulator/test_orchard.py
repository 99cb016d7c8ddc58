"""The simulated trees, their crop through a season, and the ground."""

from datetime import date

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ripemap_simulator.orchard import plant
from ripemap_simulator.scenario import Scenario
from ripemap_simulator.terrain import Terrain


@pytest.mark.parametrize("seed", range(3))
def test_a_wall_reaches_into_its_neighbours(seed):
    orchard = plant(Scenario(seed=seed, form="wall"))
    fruit = orchard.fruit
    _, nearest = cKDTree(orchard.trees.foot[:, :2]).query(fruit.centre[:, :2])
    assert 0.94 < (nearest == fruit.tree)[~fruit.fallen].mean() < 0.98


@pytest.mark.parametrize(
    ("form", "crop"), [("spindle", 20), ("wall", 110), ("v_trellis", 200), ("round", 800)]
)
def test_crops_and_ripe_shares_vary_widely_about_what_was_asked(form, crop):
    orchard = plant(Scenario(seed=crop, form=form, rows=4, trees_per_row=12, fruit_per_tree=crop))
    fruit, trees = orchard.fruit, len(orchard.trees.foot)
    loads = np.bincount(fruit.tree, ~fruit.fallen, trees)
    ripe = np.bincount(fruit.tree, fruit.ripe & ~fruit.fallen, trees)[loads > 0] / loads[loads > 0]
    assert loads.mean() == pytest.approx(crop, rel=0.03)
    assert loads.std() > 0.3 * crop
    assert np.histogram(ripe, (0, 0.1, 0.3, 0.6, 0.9, 1))[0].min() >= 3


def test_fallen_fruit_lies_on_the_ground_and_the_rest_hangs_above_it():
    orchard = plant(Scenario(slope=0.2, hills_m=2, fallen_share=0.1))
    fruit = orchard.fruit
    above = fruit.centre[:, 2] - orchard.terrain.height(fruit.centre)
    assert fruit.fallen.mean() == pytest.approx(0.1, abs=0.01)
    assert ((above > 0) & (above < fruit.radius_m))[fruit.fallen].all()
    assert above[~fruit.fallen].min() > 0.15


def test_the_same_fruit_grows_colours_and_is_picked():
    days = (2, 1), (7, 15), (9, 14), (9, 29), (12, 1)
    winter, july, middle, late, over = (plant(Scenario(date=date(2026, *d))).fruit for d in days)
    assert len(winter.id) == 0
    assert np.array_equal(july.id, middle.id)
    assert np.array_equal(july.centre[~middle.fallen], middle.centre[~middle.fallen])
    assert (july.radius_m < 0.85 * middle.radius_m).all()
    assert not july.ripe.any() and (july.colour <= middle.colour).all()
    assert middle.ripe.mean() == pytest.approx(0.5, abs=0.1)

    hanging = late.id[~late.fallen]
    assert np.array_equal(late.centre[~late.fallen], middle.centre[hanging])
    assert set(middle.id[~middle.ripe]) & set(hanging)
    assert np.isin(middle.id[middle.ripe], hanging).mean() < 0.05
    assert over.fallen.all()


@pytest.mark.parametrize("seed", range(5))
def test_a_ray_stops_where_it_first_meets_the_hills(seed):
    random = np.random.default_rng(seed)
    terrain = Terrain(Scenario(seed=seed, slope=0.1, cross_slope=-0.1, hills_m=3))
    origin = np.array([0, 0, 12.0])
    rays = np.column_stack([random.uniform(-1, 1, (200, 2)), -np.ones(200)])
    path = (
        origin + np.linspace(0, 1, 30)[:, None, None] * terrain.meet(origin, rays)[:, None] * rays
    )
    above = path[..., 2] - terrain.height(path)
    assert np.abs(above[-1]).max() < 0.01
    assert above[:-1].min() > 0
