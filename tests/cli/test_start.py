"""The commands that only read an atlas start without the slow libraries."""

import pytest

from ripemap_atlas.store.address import Address
from tests.support.commands import ripemap
from tests.support.sample_atlas import two_surveys


@pytest.mark.parametrize("command", ["status", "picklist"])
def test_it_loads_no_pandas_or_scipy(command, tmp_path):
    atlas = two_surveys(Address(tmp_path / "a.gpkg"))
    _, timings = ripemap(command, "--atlas", atlas, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert loaded & {"sqlalchemy", "pandas", "scipy", "alembic"} == {"sqlalchemy"}
