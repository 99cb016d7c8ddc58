"""Open an atlas as its one writer, and give it an orchard's map and rules."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ripemap.output import warn
from ripemap_app.runtime.workspace import held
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


@contextmanager
def open_for_writing(address: Address) -> Iterator[Store]:
    """Open or create an atlas. A file is locked for this process; a database stays shared."""
    with ExitStack() as stack:
        if address.file and address.workspace:
            check_writable(address.file)
            stack.enter_context(held(address.workspace, address.file))
        yield stack.enter_context(open_atlas(address, write=True))


@contextmanager
def prepare_atlas(
    address: Address,
    orchard_name: str | None,
    orchard_map: Path | None,
    varieties: Path | None,
    flown: Sequence[tuple[float, float]] = (),
    streaming: bool = True,
    any_place: bool = False,
) -> Iterator[Store]:
    """Open an atlas for writing, and store the map and the rules in it.

    In a database this claims the right to be its one stream or, if not `streaming`, to be the one
    that derives this orchard. `flown` has the (lon, lat) of photos that the map must be near.
    With `any_place`, the map may replace one of another place.
    """
    orchard, trees = orchard_name or DEFAULT_ORCHARD, None
    rules = read_varieties(varieties) if varieties else None
    if orchard_map:
        from ripemap_atlas.orchard.maps.nearness import check_near
        from ripemap_atlas.orchard.maps.reading import read_orchard_map

        trees = read_orchard_map(
            orchard_map, on_guess=warn, varieties=rules or _stored_rules(address, orchard)
        )
        check_near(orchard_map, trees, np.array(flown))
    with open_for_writing(address) as atlas:
        if streaming and not atlas.claim(STREAM, wait=False):
            raise RipemapError(f"{address} is in use by another Ripemap command")
        atlas.claim(writer_of(orchard), wait=True)
        if trees is not None:
            try:
                changes = save_map(atlas, orchard, trees, any_place)
            except AnotherPlaceError as error:
                raise RipemapError(f"{orchard_map}: {error}") from error
            if changes:
                warn(f"{orchard_map} replaces the map of {orchard}: {changes}.")
        if rules is not None:
            save_varieties(atlas, orchard, rules)
        if streaming:
            atlas.release(writer_of(orchard))
        yield atlas


def _stored_rules(address: Address, orchard: str) -> Varieties | None:
    try:
        with open_atlas(address) as atlas:
            return load_varieties(atlas, orchard)
    except NoAtlasError:
        return None
