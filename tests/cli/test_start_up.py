"""What a command imports when it starts."""

import re

from ripemap_atlas.store.address import Address
from tests.support.commands import ripemap
from tests.support.photos import write_flight
from tests.support.sample_atlas import two_surveys


def test_commands_that_only_read_load_neither_spark_nor_tensorflow(tmp_path):
    atlas, photos = two_surveys(Address(tmp_path / "a.gpkg")), write_flight(tmp_path / "f", 1)
    for command in (
        ["--help"],
        ["inspect", photos],
        *([c, "--atlas", atlas] for c in ("status", "picklist")),
    ):
        _, imported = ripemap(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert "ripemap.main" in imported
        assert not re.search(r"\| +(pyspark|tensorflow|keras)\b", imported)
