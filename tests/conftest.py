import os
from pathlib import Path

import pytest
from hypothesis import settings

from ripemap.broker import Broker
from ripemap_atlas.store.geopackage import GeoPackage

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs ../shared/data")
    return folder


@pytest.fixture(scope="session")
def broker_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("broker")


@pytest.fixture(scope="session")
def bootstrap(broker_folder):
    with Broker(broker_folder) as broker:
        broker.wait_until_ready()
        broker.discard_data = True
        yield broker.bootstrap


@pytest.fixture
def atlas(tmp_path):
    with GeoPackage(tmp_path / "atlas.gpkg", write=True) as store:
        yield store
