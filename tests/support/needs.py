"""Skip a test when the machine lacks something that it needs."""

import os

import pytest


def needs(there, what):
    """Skip the test unless `there` is true. In CI it fails instead, since no test may go unrun."""
    if not there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
