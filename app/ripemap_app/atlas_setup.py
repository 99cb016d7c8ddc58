"""Open an atlas as its one writer, and give it an orchard's map and rules."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ripemap_app.runtime.workspace import locked_folder
from ripemap_atlas.derive.maps import AnotherPlaceError, save_map, save_varieties
from ripemap_atlas.derive.opening import STREAM, open_atlas
from ripemap_atlas.derive.orchards import load_varieties
from ripemap_atlas.derive.scheduler import writer_of
from ripemap_atlas.orchard.varieties import Varieties, read_varieties
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import NoAtlasError, Store
from ripemap_atlas.store.geopackage import check_writable
from ripemap_common.errors import RipemapError
from ripemap_schemas.envelope import DEFAULT_ORCHARD

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OrchardSetup:
    """An orchard, and the map and ripeness rules to store for it. None keeps what is stored."""

    name: str | None = None
    map_file: Path | None = None
    varieties_file: Path | None = None
    replace_map: bool = False
    """Whether the map may replace one of another place."""

    @property
    def name_or_default(self) -> str:
        return self.name or DEFAULT_ORCHARD


def lock_atlas(address: Address) -> AbstractContextManager[object]:
    """Lock an atlas's file for this process. A database stays shared."""
    if address.file and address.workspace:
        return locked_folder(address.workspace, address.file)
    return nullcontext()


@contextmanager
def open_for_writing(address: Address) -> Iterator[Store]:
    """Lock an atlas, and open or create it."""
    if address.file:
        check_writable(address.file)
    with lock_atlas(address), open_atlas(address, write=True) as atlas:
        yield atlas


@contextmanager
def prepare_atlas(
    address: Address,
    orchard: OrchardSetup,
    photo_positions: Sequence[tuple[float, float]] = (),
    streaming: bool = True,
) -> Iterator[Store]:
    """Open an atlas for writing, and store the orchard's map and rules in it.

    In a database this claims the right to be its one stream or, if not `streaming`, to be the one
    that derives this orchard. The map must be near `photo_positions`, which are (lon, lat).
    """
    name, map_file, trees = orchard.name_or_default, orchard.map_file, None
    rules = read_varieties(orchard.varieties_file) if orchard.varieties_file else None
    if map_file:
        # The readers of maps are slow to import.
        from ripemap_atlas.orchard.maps.nearness import check_near
        from ripemap_atlas.orchard.maps.reading import read_orchard_map

        trees = read_orchard_map(
            map_file, on_guess=log.warning, varieties=rules or _stored_rules(address, name)
        )
        check_near(map_file, trees, np.array(photo_positions))
    with open_for_writing(address) as atlas:
        if streaming and not atlas.claim(STREAM, wait=False):
            raise RipemapError(f"{address} is in use by another Ripemap command")
        atlas.claim(writer_of(name), wait=True)
        if trees is not None:
            try:
                changes = save_map(atlas, name, trees, orchard.replace_map)
            except AnotherPlaceError as error:
                raise RipemapError(f"{map_file}: {error}") from error
            if changes:
                log.warning("%s replaces the map of %s: %s.", map_file, name, changes)
        if rules is not None:
            save_varieties(atlas, name, rules)
        if streaming:
            atlas.release(writer_of(name))
        yield atlas


def _stored_rules(address: Address, orchard: str) -> Varieties | None:
    try:
        with open_atlas(address) as atlas:
            return load_varieties(atlas, orchard)
    except NoAtlasError:
        return None
