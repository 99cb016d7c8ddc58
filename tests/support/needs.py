"""What a test needs of the machine."""

import os

import pytest


def needs(there, what):
    """Skips the test without it, but fails in CI, where no test may go unrun."""
    if not there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
