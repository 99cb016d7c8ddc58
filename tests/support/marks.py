"""Marks that several test files share."""

import pytest

FILE_ONLY = pytest.mark.parametrize("address", ["GeoPackage"], indirect=True)
"""Runs a test on a GeoPackage alone, and not on PostGIS too."""
