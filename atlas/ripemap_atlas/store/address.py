"""Where an atlas is: a GeoPackage file, or a PostGIS database."""

import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ripemap_schemas.errors import RipemapError

if TYPE_CHECKING:
    from ripemap_atlas.store.base import Store


class Address:
    """As text it shows no password."""

    def __init__(self, place: str | PathLike[str]) -> None:
        self.text = str(place)
        self.file = None if re.match(r"postgres(ql)?://", self.text) else Path(self.text)
        if self.file and re.match(r"[\w+]+://", self.text):
            raise RipemapError("an atlas's URL must start with postgresql://")
        without_login = re.sub(r"(?<=://).*@", "", re.split(r"\?\w+=", self.text)[0])
        self._shown = self.text if self.file else without_login

    def __str__(self) -> str:
        return self._shown

    def open(self, write: bool = False) -> "Store":
        """With `write`, a missing atlas is created; without, that raises `NoAtlasError`."""
        if self.file:
            from ripemap_atlas.store.geopackage import GeoPackage

            return GeoPackage(self.file, write)
        from ripemap_atlas.store.postgis import Postgis

        return Postgis(self, write)
