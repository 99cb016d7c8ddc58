"""Open an atlas as its one writer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ripemap.output import warn
from ripemap.workspace import held, workspace_of
from ripemap_atlas.store.geopackage import GeoPackage, check_name
from ripemap_atlas.store.maps import save_map, save_varieties
from ripemap_atlas.varieties import read_varieties
from ripemap_schemas.envelope import DEFAULT_ORCHARD


@contextmanager
def own_atlas(
    path: Path,
    orchard_name: str | None,
    orchard_map: Path | None,
    varieties: Path | None,
    flown: Sequence[tuple[float, float]] = (),
) -> Iterator[GeoPackage]:
    """The atlas, for this process alone, with the map and the rules in it.

    `flown` has the (lon, lat) of photos that the map must be near.
    """
    check_name(path)
    trees = None
    if orchard_map:
        from ripemap_atlas.maps.nearness import check_near
        from ripemap_atlas.maps.reading import read_orchard_map

        trees = read_orchard_map(orchard_map, on_guess=warn)
        check_near(orchard_map, trees, np.array(flown))
    rules = read_varieties(varieties) if varieties else None
    with held(workspace_of(path), path), GeoPackage(path, write=True) as atlas:
        if trees is not None:
            save_map(atlas, orchard_name or DEFAULT_ORCHARD, trees)
        if rules is not None:
            save_varieties(atlas, orchard_name or DEFAULT_ORCHARD, rules)
        yield atlas
