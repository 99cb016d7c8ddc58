"""Fixtures for all tests: the shared data, a broker, PostgreSQL, and an atlas in each store."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from ripemap_app.runtime.broker import Broker
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from tests.support.needs import needs
from tests.support.postgres import PROGRAMS, Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    needs(folder.is_dir(), "../shared/data")
    return folder


@pytest.fixture(scope="session")
def broker_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("broker")


@pytest.fixture(scope="session")
def bootstrap(broker_folder):
    with Broker(broker_folder) as broker:
        broker.wait_until_ready()
        broker.discard_data = True
        yield broker.kafka.bootstrap


@pytest.fixture(scope="session")
def postgres():
    needs(PROGRAMS, "PostgreSQL and PostGIS")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["GeoPackage", "PostGIS"])
def address(request, tmp_path):
    """Of an atlas that is not there yet."""
    if request.param == "GeoPackage":
        return Address(tmp_path / "atlas.gpkg")
    return request.getfixturevalue("postgres").new_address()


@pytest.fixture
def atlas(address):
    with open_atlas(address, write=True) as store:
        yield store


@pytest.fixture(autouse=True, scope="session")
def _own_state(tmp_path_factory):
    os.environ["RIPEMAP_STATE"] = str(tmp_path_factory.mktemp("state"))
