"""Where an atlas is: a GeoPackage file, or a PostGIS database."""

import re
from os import PathLike
from pathlib import Path

from ripemap_common.errors import RipemapError

LOCK_FILE = "lock"
"""In the workspace of a file. The command that writes to the file holds it."""


class Address:
    """The path or URL of an atlas. As text it shows no password."""

    def __init__(self, place: str | PathLike[str]) -> None:
        self.text = str(place)
        self.file = None if re.match(r"postgres(ql)?://", self.text) else Path(self.text)
        if self.file and re.match(r"[\w+]+://", self.text):
            raise RipemapError("an atlas's URL must start with postgresql://")
        without_login = re.sub(r"(?<=://).*@", "", re.split(r"\?\w+=", self.text)[0])
        self._shown = self.text if self.file else without_login

    def __str__(self) -> str:
        return self._shown

    @property
    def workspace(self) -> Path | None:
        """The folder beside a file, for its writer's lock, the broker's data and the logs."""
        return self.file and self.file.resolve().with_name(f"{self.file.resolve().name}.ripemap")
