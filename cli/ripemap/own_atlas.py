"""Open an atlas as its one writer."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ripemap.output import warn
from ripemap.workspace import held, workspace_beside
from ripemap_atlas.deriving import writer_of
from ripemap_atlas.store.address import Address
from ripemap_atlas.store.base import Store
from ripemap_atlas.store.geopackage import check_name
from ripemap_atlas.store.maps import save_map, save_varieties
from ripemap_atlas.varieties import read_varieties
from ripemap_schemas.envelope import DEFAULT_ORCHARD
from ripemap_schemas.errors import RipemapError

STREAM = "stream"


@contextmanager
def own_atlas(
    address: Address,
    orchard_name: str | None,
    orchard_map: Path | None,
    varieties: Path | None,
    flown: Sequence[tuple[float, float]] = (),
    streaming: bool = True,
) -> Iterator[Store]:
    """The atlas, with the map and the rules in it.

    A file is for this process alone. Of a database it has the one stream or else the one orchard.
    `flown` has the (lon, lat) of photos that the map must be near.
    """
    orchard, trees = orchard_name or DEFAULT_ORCHARD, None
    if orchard_map:
        from ripemap_atlas.maps.nearness import check_near
        from ripemap_atlas.maps.reading import read_orchard_map

        trees = read_orchard_map(orchard_map, on_guess=warn)
        check_near(orchard_map, trees, np.array(flown))
    rules = read_varieties(varieties) if varieties else None
    with ExitStack() as stack:
        if address.file:
            check_name(address.file)
            stack.enter_context(held(workspace_beside(address.file), address.file))
        atlas = stack.enter_context(address.open(write=True))
        if streaming and not atlas.claim(STREAM, wait=False):
            raise RipemapError(f"{address} is in use by another Ripemap command")
        atlas.claim(writer_of(orchard), wait=True)
        if trees is not None:
            save_map(atlas, orchard, trees)
        if rules is not None:
            save_varieties(atlas, orchard, rules)
        if streaming:
            atlas.release(writer_of(orchard))
        yield atlas
